/* A table whose columns are matched to a codec's. It never changes, so threads may share it. */
#ifndef FLOWS_COLUMNS_DATASET_H
#define FLOWS_COLUMNS_DATASET_H

#include "flows/columns/codec.h"

/* A coordinate or condition past this is to blame if a solver fails on its row. */
#define FLOW_REMOTE 1e4

typedef struct {
    const flow_codec *codec;
    const flow_table *table;
    flow_use use;
    int *matches;
    double **word_values; /* per codec column that is read from words: each word's decoded value */
} flow_dataset;

/* Column `index` of the codec in a row, as a decoded value. FLOW_PENDING if the table lacks it. */
static inline double flow_dataset_value(const flow_dataset *dataset, int index, int64_t row)
{
    if (dataset->matches[index] < 0)
        return FLOW_PENDING;
    const flow_column *column = &dataset->table->columns[dataset->matches[index]];
    double cell = flow_cell(dataset->table, column, row);
    if (dataset->codec->columns[index].kind->turn)
        return flow_wrap(&dataset->codec->columns[index], cell);
    return column->holds_words && !isnan(cell) ? dataset->word_values[index][(int32_t)cell] : cell;
}

/* Matches columns by name, or by position if either side has no names. The codec and the table
 * must outlive the result. Read a table that the codec was not fitted on with `like`. */
flow_dataset *flow_dataset_create(const flow_codec *codec, const flow_table *table, flow_use use,
                                  ad_error *error);

/* NULL is allowed. */
void flow_dataset_free(flow_dataset *dataset);

/* Encodes `count` rows: those that `rows` lists, or if it is NULL, `first` onwards. With `noise`,
 * each number is spread over the interval that rounds to it, and output row i takes the stream's
 * row `first` + i. Without, numbers are taken as they are. It allocates nothing. */
void flow_dataset_encode(const flow_dataset *dataset, const int64_t *rows, int64_t first,
                         int64_t count, const ad_stream *noise, flow_encoded out);

/* Writes flow_dataset_value() of each column. */
void flow_dataset_cells(const flow_dataset *dataset, int64_t row, double *cells);

/* The text of a sequence's cell, or "" if that is empty or the table lacks it. */
flow_span flow_dataset_sequence(const flow_dataset *dataset, int index, int64_t row);

/* Writes the letters of all a row's sequences. */
void flow_dataset_letters(const flow_dataset *dataset, int64_t row, double *letters);

/* flow_codec_values(). */
void flow_dataset_values(const flow_dataset *dataset, const int64_t *rows, int64_t count,
                         double *values);

/* Encodes rows `first` onwards for scoring. The log-density of a row's numbers in the data's units,
 * given its states, is the flow's at its point plus its `offsets`, which is -inf if the model
 * cannot produce them. Any noise depends only on `noise` and the row's cells. For a tighter bound,
 * average the densities over several streams. */
void flow_dataset_score(const flow_dataset *dataset, int64_t first, int64_t count, ad_stream noise,
                        flow_encoded out, double *offsets);

/* What flow_dataset_score gives for these rows. `*comparable` is cleared if they differ in which
 * cells are empty or hold a notable value, as their densities then differ in unit. The masked flow
 * `spreads` all notable values but piles. */
flow_density_kind flow_dataset_density_kind(const flow_dataset *dataset, bool spreads,
                                            bool *comparable);

/* Fills `order` with every row's index: those to train on, then about `fraction` to validate on.
 * An entity's rows stay together, as do equal rows. Returns the number to train on, at least 1, or
 * -1 on failure. */
int64_t flow_dataset_split(const flow_dataset *dataset, double fraction, uint64_t seed,
                           int64_t *order, ad_error *error);

/* Replaces the links of the data set's codec, which has its shares. False for lack of memory. */
bool flow_dataset_find_links(const flow_dataset *dataset, flow_codec *codec);

/* A hash of the modelled cells in order, however the file spelled them. */
uint64_t flow_dataset_fingerprint(const flow_dataset *dataset);

/* Equal for rows whose modelled cells are. */
uint64_t flow_dataset_row_hash(const flow_dataset *dataset, int64_t row);

/* What scoring adds for a number beside the slope of its map: -inf, or the change of unit. */
double flow_number_offset(const flow_codec *codec, const flow_modelled *column, double x);

#define FLOW_WHY_NO_SEQUENCE "in the model, which lacks that length or one of those letters"

/* Says, with the file, row, column and cell, that the model has no such cell. Returns false. */
bool flow_dataset_refuse_cell(const flow_dataset *dataset, int index, int64_t row, const char *why,
                              ad_error *error);

/* Appends to `notes` why rows have no density, in a line for each of the first columns at fault. */
void flow_dataset_explain(const flow_dataset *dataset, const double *log_density, char *notes,
                          size_t size);

/* The rows in which (other) stands for some text. */
int64_t flow_dataset_pooled_rows(const flow_dataset *dataset);

#endif
