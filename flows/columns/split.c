/* Telling rows apart by their cells: the validation split, and the fingerprint. */
#include "flows/columns/dataset.h"

enum { MOST_BUCKETS = 1 << 18, BLOCK = 64 };

typedef struct {
    double values[BLOCK];
    size_t count;
    uint64_t hash;
} hasher;

static uint64_t flush(hasher *state)
{
    state->hash = flow_hash(state->values, state->count * sizeof *state->values, state->hash);
    state->count = 0;
    return state->hash;
}

static void absorb(hasher *state, double value)
{
    state->values[state->count++] = isnan(value) ? -INFINITY : value + 0.0; /* -0 is 0 */
    if (state->count == BLOCK)
        flush(state);
}

uint64_t flow_dataset_row_hash(const flow_dataset *dataset, int64_t row)
{
    hasher state;
    state.count = state.hash = 0;
    const flow_images *images = &dataset->table->images;
    for (int64_t k = 0, size = images->item.rank ? ad_shape_size(images->item) : 0; k < size; k++)
        absorb(&state, flow_image_value(dataset->table, row, k));
    for (int i = 0; i < dataset->codec->column_count; i++) {
        if (dataset->matches[i] >= 0)
            absorb(&state, flow_dataset_value(dataset, i, row));
        if (dataset->codec->columns[i].capacity) {
            flow_span text = flow_dataset_sequence(dataset, i, row);
            state.hash = flow_hash(text.at, text.length, state.hash);
        }
    }
    return flush(&state);
}

/* The codec decides, so that a run keeps its held-out rows however its table is read later. */
static const int32_t *entities_of(const flow_dataset *dataset)
{
    return flow_codec_entity(dataset->codec) ? dataset->table->entities.of_row : NULL;
}

uint64_t flow_dataset_fingerprint(const flow_dataset *dataset)
{
    uint64_t hash = 0;
    const int32_t *entities = dataset ? entities_of(dataset) : NULL;
    for (int64_t row = 0; dataset && row < dataset->table->rows; row++) {
        uint64_t row_hash = flow_dataset_row_hash(dataset, row) + (entities ? entities[row] : 0);
        hash = flow_hash(&row_hash, sizeof row_hash, hash);
    }
    return hash;
}

/* Where nearly every row has equals, as in a few small counts, new rows would have them too, and
 * holding out all the copies of a row would teach the flow that it never occurs. */
static bool repeats_by_nature(const flow_dataset *dataset)
{
    const flow_codec *codec = dataset->codec;
    double possible = codec->images.item.rank || codec->layout.letter_count ? INFINITY : 1;
    for (const flow_modelled *column = codec->columns;
         column < codec->columns + codec->column_count; column++) {
        if (column->coordinate < 0)
            continue;
        double spread =
            column->kind->decode(column, 1, false) - column->kind->decode(column, -1, false);
        double step = column->grid.digits ? 0 : flow_grid_step(&column->grid);
        double range = column->grid.highest - column->grid.lowest;
        possible *=
            1 + (codec->scale == FLOW_SCALE_NONE ? range : fmin(range, 1.5 * spread)) / step;
    }
    return possible <= (double)dataset->table->rows;
}

/* Marks the buckets to hold out, in their random order, by making their counts negative. Entities
 * may be large, so one is taken if that comes nearer to the wanted number of rows. */
static int64_t hold_out(int64_t *counts, int64_t bucket_count, int64_t rows, double fraction,
                        bool by_entity)
{
    int64_t wanted = (int64_t)fmin(round(fraction * (double)rows), (double)rows - 1), held = 0;
    for (int bucket = 0; bucket < bucket_count; bucket++) {
        int64_t count = counts[bucket];
        if (by_entity ? 2 * held + count < 2 * wanted && held + count < rows
                      : held + count <= wanted && (count <= 1 || 2 * count <= wanted)) {
            held += count;
            counts[bucket] = -count;
        }
    }
    return held;
}

int64_t flow_dataset_split(const flow_dataset *dataset, double fraction, uint64_t seed,
                           int64_t *order, ad_error *error)
{
    if (!ad_given(dataset, "dataset", error))
        return -1;
    if (!(fraction >= 0 && fraction < 1)) {
        ad_fail(error, "the validation fraction must be at least 0 and less than 1");
        return -1;
    }
    int64_t rows = dataset->table->rows, kept = -1;
    int64_t bucket_count = 16 * rows < MOST_BUCKETS ? 16 * rows : MOST_BUCKETS;
    int64_t *counts = flow_zeros(bucket_count, sizeof *counts);
    int32_t *buckets = flow_zeros(rows, sizeof *buckets);
    int64_t entity_count = dataset->table->entities.count;
    const int32_t *entities = entity_count >= FLOW_FEW_GROUPS ? entities_of(dataset) : NULL;
    int32_t *sizes = flow_zeros(entities ? entity_count : 0, sizeof *sizes);
    if (counts && buckets && sizes) {
        for (int64_t row = 0; entities && row < rows; row++)
            sizes[entities[row]]++;
        bool by_row = fraction == 0 || repeats_by_nature(dataset);
        for (int64_t row = 0; row < rows; row++) {
            uint64_t key = entities && sizes[entities[row]] > 1 ? ~(uint64_t)entities[row]
                           : by_row                             ? (uint64_t)row
                                    : flow_dataset_row_hash(dataset, row);
            buckets[row] = (int32_t)(flow_hash(&key, sizeof key, seed) % (uint64_t)bucket_count);
            counts[buckets[row]]++;
        }
        kept = rows - hold_out(counts, bucket_count, rows, fraction, entities);
        int64_t next[] = {0, kept};
        for (int64_t row = 0; row < rows; row++)
            order[next[counts[buckets[row]] < 0]++] = row;
    } else {
        ad_no_memory(error);
    }
    free(counts);
    free(buckets);
    free(sizes);
    return kept;
}
