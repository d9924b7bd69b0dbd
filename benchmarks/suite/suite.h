/* The benchmark suite: the same work in tapeflow and its peers, one after the other. */
#ifndef BENCHMARKS_SUITE_SUITE_H
#define BENCHMARKS_SUITE_SUITE_H

#include <tapeflow/flows.h>

typedef enum { TRAIN, SAMPLE, LOGP, OP, TOOL } work_kind;

typedef struct {
    char name[64];
    work_kind kind;
    const char *subject; /* the network, the op, or the tool's command line */
    ad_shape sample;     /* one row of the batch */
    int depth, width;
    int64_t batch;
    nn_activation activation;
    int steps; /* of the midpoint method */
    int classes, patch, attention_level;
    bool also_serial; /* time it on one thread too */
} workload;

typedef struct {
    bool done;
    double seconds, slowest_seconds; /* the median and the 99.9th percentile */
    double check;                    /* a number that every contender must agree on */
    double flops, megabytes;
} result;

/* How long and how to measure. Files go in the current directory. */
typedef struct {
    double seconds;
    int threads;
    bool rounded; /* mixed precision for us, and bfloat16 for a peer */
} conditions;

#define WEIGHTS_FILE "weights.safetensors"

/* ---- workloads.c ---- */

enum { MOST_WORKLOADS = 256 };

/* Lists every workload, with ten shapes drawn from the seed, and returns their number. */
int list_workloads(workload *list, uint64_t seed);

/* ---- measure.c ---- */

typedef bool (*measurement)(const workload *work, conditions how, result *out, ad_error *error);

/* Measures in a process of its own, so that peak memory is the work's alone. */
result measure_apart(measurement measure, const workload *work, conditions how);

/* Calls once to warm up, and then again and again for the time given, to fill in the timings. */
bool time_calls(bool (*call)(void *context, ad_error *error), void *context, conditions how,
                result *out, ad_error *error);

/* Input number `which` of the checks, by a formula that the peers share. */
double wave(int which, int64_t index);
ad_tensor wave_tensor(ad_tape *tape, int which, int64_t first_row, ad_shape shape);

/* ---- The measurements ---- */

bool measure_peak(const workload *unused, conditions how, result *out, ad_error *error);
bool measure_flow(const workload *work, conditions how, result *out, ad_error *error);
bool measure_op(const workload *work, conditions how, result *out, ad_error *error);
bool measure_tool(const workload *work, conditions how, result *out, ad_error *error);

/* The name of op `index`, or NULL past the last. */
const char *op_name(int index);

/* Whether that op takes images rather than rows of numbers. */
bool op_takes_images(int index);

/* The floating-point operations of the network on one batch. */
double forward_flops(const workload *work, const nn_params *params);

/* ---- peers.c ---- */

typedef struct {
    FILE *requests, *replies;
} peer_server;

/* Starts the shell command that serves the peers. */
bool peers_start(peer_server *server, const char *command);
result peers_measure(const peer_server *server, const char *who, const workload *work,
                     conditions how);

/* ---- report.c ---- */

typedef enum {
    FLOAT32,
    MIXED,
    ONE_THREAD,
    TORCH,
    TORCH_COMPILED,
    JAX,
    TORCH_BFLOAT16,
    JAX_BFLOAT16,
    CONTENDER_COUNT
} contender;

typedef struct {
    const workload *work;
    result of[CONTENDER_COUNT];
} outcome;

/* Whether each contender that ran computed what our float32 did. */
bool results_agree(const outcome *row);

void print_heading(double peak, conditions how);
void print_outcome(const outcome *row, double peak);
bool write_json(const char *path, const outcome *rows, int count, double peak, conditions how);
bool write_chart(const char *path, const outcome *rows, int count);

#endif
