/* Training the masked flow: hide some of a row's cells, and predict each of them from the rest. */
#include "ad/support.h"
#include "flows/masked/speller.h"

typedef struct {
    const flow_masked *masked;
    double *truth, *cells; /* [rows][variables] */
    double *draws;         /* of one row */
    int *next;             /* for each row: the column that drawing would come to now, or -1 */
} examples;

enum { KIND_DRAW, SHARE_DRAW, CONDITIONS_DRAW, ORDER_DRAW, KEEP_DRAW, FIRST_COLUMN_DRAW };
enum { MOST_ATTEMPTS = 4 };

/* Half the rows stop somewhere in the order of drawing, and half of those at a sequence if there is
 * one. The others hide cells at random, as a file to fill does. Conditions are mostly known. */
static int hide(const flow_masked *masked, const double *draws, double *cells)
{
    int first = draws[CONDITIONS_DRAW] < 0.8 && masked->condition_count < masked->order_count
                    ? masked->condition_count
                    : 0;
    int stop = first + (int)(draws[SHARE_DRAW] * (masked->order_count - first));
    if (masked->sequence_count && draws[KIND_DRAW] < 0.25)
        stop = masked->order_count - 1 - (int)(draws[SHARE_DRAW] * masked->sequence_count);
    const int *order = flow_order(masked, (int)(draws[ORDER_DRAW] * masked->orders));
    bool is_ordered = draws[KIND_DRAW] < 0.5;
    for (int i = first; i < masked->order_count; i++) {
        /* One cell is surely hidden, which makes every count of the others equally likely. */
        bool is_hidden = is_ordered ? i >= stop
                                    : i == stop || draws[FIRST_COLUMN_DRAW + i] <
                                                       draws[FIRST_COLUMN_DRAW + stop];
        cells[order[i]] = is_hidden ? FLOW_HIDDEN : cells[order[i]];
    }
    flow_derive_all(masked, cells);
    return is_ordered ? order[stop] : -1;
}

/* Each stage of drawing a hidden cell with parts is as likely as the others. */
static void show_parts(const examples *batch, const double *truth, double *cells)
{
    const flow_masked *masked = batch->masked;
    for (int i = 0; i < masked->order_count; i++) {
        int column = masked->order[i], parts = masked->variables[column].part_count;
        double draw = batch->draws[FIRST_COLUMN_DRAW + i] * 1024;
        for (int shown = (int)((draw - floor(draw)) * (parts + 1)); shown > 0; shown--) {
            int next = flow_next_for(masked, column, cells);
            if (next >= 0 && next != column)
                cells[next] = truth[next];
        }
    }
}

/* A row with nothing known teaches only each column's own law, with which the network starts. In a
 * narrow table such rows would be up to half of all. */
static bool is_worth_keeping(const flow_masked *masked, const double *draws, const double *cells)
{
    bool keeps = masked->order_count == 1 || draws[KEEP_DRAW] < 0.1 * masked->order_count;
    for (int i = 0; !keeps && i < masked->order_count; i++)
        keeps = flow_is_known(cells[masked->order[i]]);
    return keeps;
}

static void make_example(const flow_masked_feed *feed, const examples *batch, nn_slice rows,
                         int64_t i)
{
    const flow_masked *masked = feed->masked;
    double *truth = batch->truth + i * masked->count, *cells = batch->cells + i * masked->count;
    uint64_t index = (uint64_t)(rows.first + i),
             step = feed->fixed_draws ? UINT64_MAX : (uint64_t)rows.step;
    int64_t draws = FIRST_COLUMN_DRAW + masked->order_count;
    feed->read(feed->fixed_draws
                   ? flow_fixed_row(feed, rows.first + i)
                   : (int64_t)ad_draw_below(ad_stream_named(feed->seed, "masked rows", step), index,
                                            (uint64_t)feed->rows),
               truth, feed->user);
    flow_derive_all(masked, truth);
    for (uint64_t attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        memcpy(cells, truth, (size_t)masked->count * sizeof *cells);
        ad_draw_uniforms(ad_stream_named(feed->seed, "masks", step),
                         (index * MOST_ATTEMPTS + attempt) * (uint64_t)draws, draws, batch->draws);
        batch->next[i] = hide(masked, batch->draws, cells);
        if (is_worth_keeping(masked, batch->draws, cells))
            break;
    }
    show_parts(batch, truth, cells);
}

typedef struct {
    ad_dtype dtype;
    const void *outputs;
    void *slopes;
    flow_head head;
} judging;

/* Writes the slopes of a row's loss in its outputs. Returns the loss less what the slopes add. */
static double judge_row(const examples *batch, judging *job, int64_t row)
{
    const flow_masked *masked = batch->masked;
    const double *truth = batch->truth + row * masked->count,
                 *cells = batch->cells + row * masked->count;
    double hidden = 0, rest = 0, *gradient = job->head.shares;
    for (int i = 0; i < masked->order_count; i++)
        hidden += !flow_is_known(cells[masked->order[i]]);
    job->head.truth = truth;
    double focus = batch->next[row] < 0 ? 0 : 0.7; /* the weight of the cell that is next */
    for (int i = 0; i < masked->order_count; i++) {
        int index = flow_next_for(masked, masked->order[i], cells);
        if (index < 0 || !masked->variables[index].output_count)
            continue;
        const flow_variable *variable = &masked->variables[index];
        double weight = (1 - focus) / hidden + focus * (masked->order[i] == batch->next[row]);
        weight *= i < masked->condition_count ? 0.2 : 1; /* they are seldom drawn */
        int64_t at = row * masked->output_count + variable->output;
        flow_head_open(&job->head, index, cells, job->dtype, job->outputs, at);
        rest -= weight * flow_head_learn(&job->head, truth[index], gradient);
        for (int k = 0; k < variable->output_count; k++) {
            double slope =
                fabs(gradient[k]) > 1e-20 ? -weight * gradient[k] : 0; /* no subnormals */
            ad_store(job->dtype, job->slopes, at + k, slope);
            rest -= slope * ad_load(job->dtype, job->outputs, at + k);
        }
    }
    return rest;
}

/* Adds the loss of each hidden sequence, unless drawing would come to another cell first. */
static ad_tensor add_letters(nn_scope *net, const examples *batch, ad_tensor loss)
{
    static const double worth = 4; /* of a sequence of the usual length, in letters */
    const flow_masked *masked = batch->masked;
    int64_t rows = ad_dim(loss, 0);
    for (int i = 0; i < masked->order_count; i++) {
        int column = masked->order[i];
        const flow_variable *own = &masked->variables[column];
        bool *is_wanted = own->law->capacity ? ad_tape_alloc(nn_tape(net), (size_t)rows) : NULL;
        if (!is_wanted)
            continue;
        for (int64_t row = 0; row < rows; row++)
            is_wanted[row] = !flow_is_known(batch->cells[row * masked->count + column]) &&
                             (batch->next[row] < 0 || batch->next[row] == column);
        flow_spelling job = {masked, column, batch->cells, rows, is_wanted};
        loss = ad_add(loss, ad_scale(flow_spelling_loss(net, &job),
                                     worth / fmax(flow_usual_length(own->law), worth)));
    }
    return loss;
}

ad_tensor flow_masked_loss(nn_scope *net, nn_slice rows, void *user)
{
    const flow_masked_feed *feed = user;
    const flow_masked *masked = feed->masked;
    ad_tape *tape = nn_tape(net);
    size_t row_size = (size_t)masked->count * sizeof(double), count = (size_t)rows.count;
    examples batch = {masked, ad_tape_alloc(tape, count * row_size),
                      ad_tape_alloc(tape, count * row_size),
                      ad_tape_alloc(tape, row_size + FIRST_COLUMN_DRAW * sizeof(double)),
                      ad_tape_alloc(tape, count * sizeof(int))};
    judging job = {ad_tape_settings(tape).dtype, .head = flow_head_on(tape, masked)};
    void *inputs, *rests;
    ad_tensor input = flow_zeros_on(tape, rows.count, masked->input_count, &inputs);
    if (!ad_tape_ok(tape, NULL))
        return input;
    for (int64_t row = 0; row < rows.count; row++) {
        make_example(feed, &batch, rows, row);
        for (int i = 0; i < masked->codec->variable_count; i++)
            flow_write_inputs(masked, i, batch.cells + row * masked->count, job.dtype, inputs,
                              row * masked->input_count + masked->variables[i].input);
    }
    if (feed->part == FLOW_LETTERS_ALONE)
        return add_letters(net, &batch, ad_full(tape, AD_SHAPE(rows.count, 1), 0));
    ad_tensor output = flow_outputs(net, masked, ad_matmul(input, flow_input_weights(net, masked)),
                                    0, masked->output_count);
    /* Each row has other heads and frames, so the loss is put on the tape as its tangent here. */
    ad_tensor slope = flow_zeros_on(tape, rows.count, masked->output_count, &job.slopes);
    ad_tensor rest = ad_empty(tape, AD_SHAPE(rows.count, 1), &rests);
    job.outputs = ad_data(output);
    for (int64_t row = 0; job.outputs && row < rows.count; row++)
        ad_store(job.dtype, rests, row, judge_row(&batch, &job, row));
    ad_tensor loss = ad_add(ad_sum(ad_mul(output, slope), -1), rest);
    return feed->part == FLOW_ALL_BUT_LETTERS ? loss : add_letters(net, &batch, loss);
}
