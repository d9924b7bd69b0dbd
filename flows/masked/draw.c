/* Drawing the hidden cells of rows.
 *
 * A row that runs out of room for a cell is drawn again, and in the end less strictly. Columns with
 * a range come first. If there are several, one of a few attempts is chosen, by how likely it made
 * the ranges. */
#include "flows/masked/pass.h"
#include <float.h>

enum { ATTEMPTS_FOR_RANGES = 32, STRICT_ATTEMPTS = 16, LOOSE_ATTEMPTS = 4 };

typedef struct {
    const flow_revealer *revealer;
    const flow_reveal_request *request;
    int range_count; /* of variables, so a date's parts count too */
} drawing;

typedef struct {
    int64_t row;          /* in the request */
    double weight, total; /* of this attempt, and of all */
} attempt;

typedef struct {
    const flow_reveal_request *request;
    attempt *attempts;
    ad_stream stream;
    flow_strictness strictness;
} draw_round;

static bool has_range(const flow_reveal_request *request, int column)
{
    return request->ranges &&
           (isfinite(request->ranges[column].low) || isfinite(request->ranges[column].high));
}

/* A rare category needs more than the 23 bits of a uniform draw. */
static double uniform_for(const flow_pass *walk, const draw_round *round, int64_t row, int variable)
{
    uint64_t index = (uint64_t)(round->request->first + round->attempts[row].row) *
                     (uint64_t)(walk->masked->count + 1);
    return ((double)ad_draw_below(round->stream, index + (uint64_t)variable, UINT64_C(1) << 52) +
            0.5) *
           0x1p-52;
}

/* A part that is empty stands for a notable or an empty cell, and a band for an interval. Each
 * counts only as far as its column may have it. */
static void narrow_part(flow_pass *walk, const flow_reveal_request *request, int part,
                        flow_limits *limits)
{
    const flow_variable *own = &walk->masked->variables[part];
    const flow_modelled *whole = walk->masked->variables[own->owner].law;
    flow_interval range =
        has_range(request, own->owner) ? request->ranges[own->owner] : FLOW_ANYWHERE;
    if (own->law->empty_share > 0 && (request->fills || has_range(request, own->owner))) {
        double allowed = 0;
        for (int i = 0; i < whole->notable_count; i++)
            allowed += whole->notable[i] >= range.low && whole->notable[i] <= range.high
                           ? flow_share_of(whole, i + 1)
                           : 0;
        walk->head.weights[own->frames->state_count - 1] *=
            allowed / fmax(1 - flow_share_of(whole, 0), DBL_MIN);
    }
    if (own->law->edges)
        limits->room =
            flow_overlap(limits->room, (flow_interval){flow_band_of(own->law, range.low),
                                                       flow_band_of(own->law, range.high)});
}

/* A sum of numbers that have all their digits is only as exact as its arithmetic. */
static bool has_room_for(const flow_modelled *law, flow_interval room, double sum)
{
    double slack = law->grid.digits ? 1e-4 * (law->ordinary.high - law->ordinary.low) : 0;
    return sum >= fmax(room.low - slack, law->possible.low) &&
           sum <= fmin(room.high + slack, law->possible.high);
}

static double draw_value(flow_pass *walk, int64_t row, int variable)
{
    const draw_round *round = walk->job;
    const flow_reveal_request *request = round->request;
    const flow_masked *masked = walk->masked;
    bool is_part = variable >= masked->codec->column_count,
         is_ranged = !is_part && has_range(request, variable);
    flow_limits limits = {flow_room_for(masked, variable, walk->cells + row * masked->count,
                                        round->strictness, !request->fills),
                          is_part || !(request->fills || is_ranged),
                          round->strictness == FLOW_AS_SEEN};
    if (is_ranged)
        limits.room = flow_overlap(limits.room, request->ranges[variable]);
    double sum =
        round->strictness == FLOW_UNRELATED
            ? NAN
            : flow_determined(masked, variable, walk->cells + row * masked->count, !request->fills);
    if (!isnan(sum)) {
        round->attempts[row].weight *=
            has_room_for(masked->variables[variable].law, limits.room, sum);
        return sum;
    }
    if (is_part)
        narrow_part(walk, request, variable, &limits);
    double kept = flow_head_limit(&walk->head, &limits);
    round->attempts[row].weight *=
        is_ranged || (is_part && has_range(request, masked->variables[variable].owner)) ? kept
                                                                                        : kept > 0;
    if (!(kept > 0)) /* the attempt is lost, and any state will do to end it */
        return is_part ? 0 : NAN;
    return request->best
               ? flow_head_best(&walk->head, &limits)
               : flow_head_draw(&walk->head, &limits, uniform_for(walk, round, row, variable));
}

/* A sequence gets as many letters as it is long, for the speller to replace. */
static double draw_cell(flow_pass *walk, int64_t row, int variable)
{
    const flow_modelled *law = walk->masked->variables[variable].law;
    double cell = draw_value(walk, row, variable);
    for (int i = 0; i < law->capacity; i++)
        walk->cells[row * walk->masked->count + flow_first_letter(walk->masked->codec, law) + i] =
            i < cell;
    return cell;
}

static int draw_letter(void *user, const flow_letter_choice *choice)
{
    const flow_pass *walk = user;
    const draw_round *round = walk->job;
    double uniform =
        round->request->best ? NAN : uniform_for(walk, round, choice->row, choice->cell);
    return flow_pick(choice->chances, choice->law->alphabet_size, 1, &uniform);
}

static void make_attempt(flow_pass *walk, const draw_round *round, const double *given)
{
    const flow_masked *masked = walk->masked;
    for (int64_t row = 0; row < walk->rows; row++) {
        memcpy(walk->cells + row * masked->count, given + round->attempts[row].row * masked->count,
               (size_t)masked->count * sizeof(double));
        round->attempts[row].weight = 1;
    }
    flow_show_all(walk);
    for (int ranged = 1; ranged >= 0; ranged--)
        for (int i = 0; i < masked->order_count; i++)
            if (has_range(round->request, walk->order[i]) == ranged)
                flow_settle_column(walk, walk->order[i]);
    for (int64_t row = 0; round->strictness == FLOW_AS_SEEN && row < walk->rows; row++)
        for (int i = 0; i < masked->order_count; i++)
            if (!flow_is_known(
                    given[round->attempts[row].row * masked->count + masked->order[i]]) &&
                !flow_is_as_seen(masked, masked->order[i], walk->cells + row * masked->count))
                round->attempts[row].weight = 0;
}

/* Takes each attempt with its share of the weight so far, and keeps the rows that go on. */
static void take_attempts(flow_pass *walk, const draw_round *round, bool is_enough)
{
    int count = walk->masked->count;
    int64_t left = 0;
    for (int64_t row = 0; row < walk->rows; row++) {
        attempt *latest = &round->attempts[row];
        latest->total += latest->weight;
        if (latest->weight > latest->total * uniform_for(walk, round, row, count))
            memcpy(round->request->cells + latest->row * count, walk->cells + row * count,
                   (size_t)count * sizeof(double));
        if (!is_enough || !(latest->total > 0))
            round->attempts[left++] = *latest;
    }
    walk->rows = left;
}

/* Draws the rows of the pass, which the round's attempts list. */
static void attempt_rows(flow_pass *walk, draw_round *round, const double *given, int range_count)
{
    const flow_reveal_request *request = round->request;
    int wanted = range_count > 1 && !request->best ? ATTEMPTS_FOR_RANGES : 1;
    int strict = request->best ? 1 : STRICT_ATTEMPTS + (range_count ? ATTEMPTS_FOR_RANGES : 0);
    for (int i = 0; walk->rows && i <= strict + LOOSE_ATTEMPTS && ad_tape_ok(walk->tape, NULL);
         i++) {
        round->stream = ad_stream_named(request->seed, "cells", (uint64_t)i);
        round->strictness = i < strict                    ? FLOW_AS_SEEN
                            : i < strict + LOOSE_ATTEMPTS ? FLOW_POSSIBLE
                                                          : FLOW_UNRELATED;
        walk->skips_parts = i >= strict;
        make_attempt(walk, round, given);
        take_attempts(walk, round, i + 1 >= wanted);
    }
    if (walk->rows)
        ad_tape_fail(walk->tape, range_count ? "the model has no value in the range that is given"
                                             : "the model cannot complete what is given");
}

static void draw_rows(nn_scope *net, nn_slice rows, void *user)
{
    const drawing *job = user;
    const flow_masked *masked = job->revealer->masked;
    flow_reveal_request request = *job->request;
    request.first += rows.first;
    request.cells += rows.first * masked->count;
    flow_pass walk = flow_begin_pass(job->revealer, net, rows.count);
    size_t size = (size_t)(rows.count * masked->count) * sizeof(double);
    draw_round round = {&request, ad_tape_alloc(walk.tape, (size_t)rows.count * sizeof(attempt))};
    double *given = ad_tape_alloc(walk.tape, size + 1);
    if (!ad_tape_ok(walk.tape, NULL))
        return;
    memcpy(given, request.cells, size);
    walk.settle = draw_cell;
    walk.spell = draw_letter;
    walk.job = &round;
    ad_stream choices = ad_stream_named(request.seed, "orders", 0);
    uint64_t orders = request.best ? 1 : (uint64_t)masked->orders;
    for (uint64_t k = 0; k < orders; k++) {
        flow_take_order(&walk, (int)k);
        walk.rows = 0;
        for (int64_t row = 0; row < rows.count; row++)
            if (ad_draw_below(choices, (uint64_t)(request.first + row), orders) == k)
                round.attempts[walk.rows++] = (attempt){row};
        attempt_rows(&walk, &round, given, job->range_count);
    }
}

bool flow_reveal_cells(flow_revealer *revealer, const flow_reveal_request *request, ad_error *error)
{
    const flow_masked *masked = revealer->masked;
    drawing job = {revealer, request};
    for (int i = 0; i < masked->codec->column_count; i++)
        job.range_count += has_range(request, i) * (1 + masked->variables[i].part_count);
    if (masked->order_count && !nn_workers_run(revealer->workers, (nn_slice){0, 0, request->count},
                                               draw_rows, &job, error))
        return false;
    for (double *cells = request->cells; cells < request->cells + request->count * masked->count;
         cells += masked->count)
        for (int i = 0; i < masked->codec->column_count; i++)
            if (!flow_is_known(cells[i]) && masked->variables[i].law->states == 1)
                cells[i] = flow_value_of_state(masked->variables[i].law, 0);
    return true;
}
