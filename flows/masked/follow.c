/* Following given rows in the order of drawing: to score them, and to calibrate on them. */
#include "flows/masked/pass.h"
#include <float.h>

typedef struct {
    const flow_revealer *revealer;
    double *truth, *log_density;
} scoring;

static double score_cell(flow_pass *walk, int64_t row, int variable)
{
    const scoring *job = walk->job;
    const flow_masked *masked = walk->masked;
    const flow_variable *own = &masked->variables[variable];
    const flow_modelled *column = own->owner < 0 ? own->law : masked->variables[own->owner].law;
    double cell = job->truth[row * masked->count + variable];
    flow_limits limits = {
        flow_room_for(masked, variable, walk->cells + row * masked->count, FLOW_POSSIBLE, true),
        true,
        .is_density = !flow_is_counted(column) && (own->owner < 0 || own->law->period == FLOW_DAY)};
    if (!flow_keeps_rules(masked, variable, job->truth + row * masked->count))
        job->log_density[row] = -INFINITY;
    if (isnan(flow_determined(masked, variable, walk->cells + row * masked->count, true)))
        job->log_density[row] += flow_head_score(&walk->head, &limits, cell);
    return cell;
}

static int score_letter(void *user, const flow_letter_choice *choice)
{
    const flow_pass *walk = user;
    const scoring *job = walk->job;
    int index = flow_letter_index(choice->law,
                                  job->truth[choice->row * walk->masked->count + choice->cell]);
    job->log_density[choice->row] +=
        index < 0 ? -INFINITY : log(fmax(choice->chances[index], FLT_MIN));
    return index < 0 ? 0 : index;
}

/* Settles the rows of `truth` from turn `first` of the order on. */
static void follow(flow_pass *walk, double *truth, int first)
{
    const flow_masked *masked = walk->masked;
    for (int64_t at = 0; at < walk->rows * masked->count; at += masked->count) {
        flow_derive_all(masked, truth + at);
        memcpy(walk->cells + at, truth + at, (size_t)masked->count * sizeof(double));
        for (int i = first; i < masked->order_count; i++)
            walk->cells[at + walk->order[i]] = FLOW_HIDDEN;
    }
    flow_show_all(walk);
    for (int i = first; i < masked->order_count; i++)
        flow_settle_column(walk, walk->order[i]);
}

static void score_rows(nn_scope *net, nn_slice rows, void *user)
{
    scoring job = *(const scoring *)user;
    job.truth += rows.first * job.revealer->masked->count;
    double *totals = job.log_density + rows.first;
    flow_pass walk = flow_begin_pass(job.revealer, net, rows.count);
    size_t size = (size_t)rows.count * sizeof(double);
    double *sums = ad_tape_alloc(walk.tape, size);
    job.log_density = ad_tape_alloc(walk.tape, size);
    walk.settle = score_cell;
    walk.spell = score_letter;
    walk.job = &job;
    for (int k = 0; k < walk.masked->orders && ad_tape_ok(walk.tape, NULL); k++) {
        flow_take_order(&walk, k);
        memset(job.log_density, 0, size);
        follow(&walk, job.truth, walk.masked->condition_count);
        for (int64_t i = 0; i < rows.count; i++)
            sums[i] = flow_log_add(k ? sums[i] : -INFINITY, job.log_density[i]);
    }
    for (int64_t i = 0; ad_tape_ok(walk.tape, NULL) && i < rows.count; i++)
        totals[i] += sums[i] - log(walk.masked->orders);
}

bool flow_reveal_score(flow_revealer *revealer, int64_t count, double *cells, double *log_density,
                       ad_error *error)
{
    return nn_workers_run(revealer->workers, (nn_slice){0, 0, count}, score_rows,
                          &(scoring){revealer, cells, log_density}, error);
}

/* ---- Calibration ---- */

/* Counts are summed in units of 2^-24, so that the order of the threads cannot matter. */
static const double count_unit = 0x1p-24;

typedef struct {
    const flow_revealer *revealer;
    flow_masked_feed feed;
    int64_t *totals; /* for each logit: how often its option occurs, and then how often it should */
    double *truth, *counts; /* of one slice */
} calibration;

static double count_cell(flow_pass *walk, int64_t row, int variable)
{
    const calibration *job = walk->job;
    const flow_variable *own = &walk->masked->variables[variable];
    double cell = job->truth[row * walk->masked->count + variable], *gradient = walk->head.shares;
    flow_head_learn(&walk->head, cell, gradient);
    double *counts = job->counts + 2 * own->output;
    for (int i = 0; i < own->output_count; i++)
        if (walk->head.weights[i] > 0) { /* only logits have a weight */
            counts[2 * i] += walk->head.weights[i] + gradient[i];
            counts[2 * i + 1] += walk->head.weights[i];
        }
    return cell;
}

static void count_rows(nn_scope *net, nn_slice rows, void *user)
{
    calibration job = *(const calibration *)user;
    const flow_masked *masked = job.revealer->masked;
    flow_pass walk = flow_begin_pass(job.revealer, net, rows.count);
    size_t size = 2 * (size_t)masked->output_count * sizeof(double);
    job.truth = ad_tape_alloc(walk.tape, (size_t)(rows.count * masked->count) * sizeof(double));
    job.counts = ad_tape_alloc(walk.tape, size);
    if (!ad_tape_ok(walk.tape, NULL))
        return;
    memset(job.counts, 0, size);
    for (int64_t i = 0; i < rows.count; i++)
        job.feed.read(flow_fixed_row(&job.feed, rows.first + i), job.truth + i * masked->count,
                      job.feed.user);
    walk.settle = count_cell;
    walk.truth = job.truth;
    walk.job = &job;
    for (int k = 0; k < masked->orders; k++) {
        flow_take_order(&walk, k);
        follow(&walk, job.truth, 0);
    }
    for (int i = 0; i < 2 * masked->output_count; i++) {
        int64_t units = llrint(job.counts[i] / masked->orders / count_unit);
#pragma omp atomic
        job.totals[i] += units;
    }
}

bool flow_masked_calibrate(nn_params *weights, const flow_masked_feed *feeds, int feed_count,
                           const nn_compute *compute, ad_error *error)
{
    enum { ROUNDS = 3 };
    const flow_masked *masked = feeds->masked;
    int64_t *totals = flow_zeros(2 * masked->output_count, sizeof *totals);
    flow_revealer *revealer = flow_revealer_create(masked, weights, compute, error);
    bool ok = revealer && (totals || ad_no_memory(error));
    int64_t biases = nn_params_find(weights, "out.bias")->offset;
    ad_dtype dtype = nn_params_dtype(weights);
    for (int round = 0; ok && totals && round < ROUNDS; round++) {
        memset(totals, 0, 2 * (size_t)masked->output_count * sizeof *totals);
        for (int i = 0; ok && i < feed_count; i++)
            ok = nn_workers_run(revealer->workers, (nn_slice){0, 0, feeds[i].fixed_draws},
                                count_rows, &(calibration){revealer, feeds[i], totals}, error);
        for (int i = 0; ok && i < masked->output_count; i++) {
            double ratio = ((double)totals[2 * i] * count_unit + 1) /
                           ((double)totals[2 * i + 1] * count_unit + 1);
            ad_store(dtype, nn_params_values(weights), biases + i,
                     ad_load(dtype, nn_params_values(weights), biases + i) + log(ratio));
        }
    }
    flow_revealer_free(revealer);
    free(totals);
    return ok;
}
