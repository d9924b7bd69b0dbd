/* Samples and log-densities of a model, in the data's own units. A row of `values` is a
 * decoded row, as codec.h describes it. */
#ifndef TAPEFLOW_FLOWS_GENERATE_H
#define TAPEFLOW_FLOWS_GENERATE_H

#include <tapeflow/flows/model.h>
#include <tapeflow/flows/sampler.h>

TAPEFLOW_BEGIN_API

/* Fills `values` with `count` samples, with default options. */
bool flow_model_sample(const flow_model *model, int64_t count, uint64_t seed, double *values,
                       ad_error *error);

/* Tables are read `like` the model's codec, and must outlive the generator. */
typedef struct {
    /* If the masked flow draws the model's numbers, the continuous one does so only where these ask
     * for a solver, steps, diffusion, guidance or other times, or with `from` or `trajectories`.
     * Numbers that it moves cannot be given. Rows that arrive at t = 1 are rounded like the data.
     * Images default to 16 steps. */
    flow_sample_options solve;
    flow_strings given;            /* COLUMN=VALUE or COLUMN=LOW..HIGH, for every row */
    const flow_table *given_table; /* row i is given this table's row i / rows_per_given */
    int64_t rows_per_given;
    /* Row i starts as this table's row i: a draw of the source, or with `on_path`, a point of the
     * flow at the time `solve.from`. The two differ if the path adds noise to the source.
     * With snapshots, a row starts at its own time, and needs `on_path` only if it has none. It
     * moves forwards or backwards to `solve.to`: see flow_codec_parse_time(). */
    const flow_table *from;
    bool on_path;
    /* flow_generate() takes conditions and categories from `values`, and draws those that are NaN.
     */
    bool given_in_values;
    bool trajectories; /* flow_generate() may be asked for them */
    bool refuse_nan;   /* with `given_in_values`: a condition that is NaN fails, and is not drawn */
    /* The empty cells of `given_table`, or all NaN in `values`, are drawn as cells that are not
     * empty. Every other cell is given, and `given` applies only to the empty ones. Images and
     * arrays need a model whose `known_share` is above 0. */
    bool fill;
    bool best;  /* in place of draws: each number's median, and each category's likeliest value */
    bool exact; /* a model that was trained in mixed precision does not draw in it */
} flow_generate_options;

/* flow_sample_defaults(), with nothing given. */
flow_generate_options flow_generate_defaults(void);

typedef struct flow_generator flow_generator;

/* The model must outlive the generator, which one thread uses at a time. With one thread, fixed
 * steps and `solve.warm_rows` set, flow_generate() never allocates, locks or starts a thread. */
flow_generator *flow_generator_create(const flow_model *model, const flow_generate_options *options,
                                      ad_error *error);

/* NULL is allowed. */
void flow_generator_free(flow_generator *generator);

/* Its sampler, for flow_sampler_settings() and flow_sampler_evaluations(). */
const flow_sampler *flow_generator_sampler(const flow_generator *generator);

/* A line about the first condition so far that lay far outside the training data, or "". Such rows
 * are still generated. */
const char *flow_generator_notes(const flow_generator *generator);

/* How many rows it works on at once: the best `count` for a job that is streamed. */
int64_t flow_generator_batch(const flow_generator *generator);

/* Rows `first` onwards of an endless job, which are the same however it is cut up. `trajectory` is
 * NULL, or receives [steps + 1][count] unrounded rows. */
bool flow_generate(flow_generator *generator, int64_t first, int64_t count, double *values,
                   double *trajectory, ad_error *error);

/* 0 if the masked flow draws the numbers, and otherwise flow_solver_error() on the first `count`
 * rows, or on a few dozen if that is fewer. It is in the model's coordinates, where columns have
 * about unit variance unless they were left unscaled. */
bool flow_generator_error(flow_generator *generator, int64_t count, double *estimate,
                          ad_error *error);

typedef struct {
    flow_sample_options solve;
    /* Where cells stand for intervals, as integers do, the points to average over in each. More
     * tighten the bound. 0 is 4 with the exact divergence, and 1 otherwise. */
    int draws;
    void (*progress)(int64_t rows_done, void *user); /* may be NULL */
    void *user;
    /* If not NULL, `progress` can set this to have scoring fail before the next rows. */
    const bool *stop;
} flow_score_options;

typedef struct {
    flow_density_kind kind;
    bool comparable;    /* false if rows differ in which real cells are empty or a pile */
    double probe_error; /* the root-mean-square standard error that probes add to a row */
    /* Why rows got -infinity, with the row, column and cell: a line for each of the first few
     * columns at fault. It may be "". */
    char notes[2048];
    int64_t pooled_rows; /* that were scored with (other) for one of their texts */
    int probes;          /* of Hutchinson's estimate; 0 if the divergence was exact */
} flow_score_report;

/* The log-density of each row of a table that was read `like` the model's codec, or -infinity.
 * NULL options are flow_sample_defaults(); `report` may be NULL. Its `kind` is set before
 * `progress` is first called. */
bool flow_model_score(const flow_model *model, const flow_table *table,
                      const flow_score_options *options, double *log_density,
                      flow_score_report *report, ad_error *error);

TAPEFLOW_END_API

#endif
