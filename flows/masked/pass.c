#include "flows/masked/pass.h"
#include "ad/support.h"

static ad_tensor one_parameter(nn_scope *net, nn_slice rows, void *user)
{
    (void)user;
    return ad_broadcast(nn_parameter(net, "none", AD_SHAPE(1), (nn_init){0}),
                        AD_SHAPE(rows.count, 1));
}

flow_revealer *flow_revealer_create(const flow_masked *masked, const nn_params *weights,
                                    const nn_compute *compute, ad_error *error)
{
    flow_revealer *revealer = calloc(1, sizeof *revealer);
    if (!revealer) {
        ad_no_memory(error);
        return NULL;
    }
    revealer->masked = masked;
    if (!weights)
        weights = revealer->stand_in = nn_params_create(one_parameter, NULL, AD_F32, 0, error);
    /* The rows of a slice are drawn order by order, and each order needs enough to be worth it. */
    nn_compute how = compute ? *compute : (nn_compute){0};
    if (!how.slice_rows && masked->orders > 1)
        how.slice_rows =
            (int64_t)flow_clamp(1e5 / masked->count, 64, fmin(128 * masked->orders, 1024));
    if (weights && (revealer->workers = nn_workers_create(weights, &how, error)))
        return revealer;
    flow_revealer_free(revealer);
    return NULL;
}

void flow_revealer_free(flow_revealer *revealer)
{
    if (!revealer)
        return;
    nn_workers_free(revealer->workers);
    nn_params_free(revealer->stand_in);
    free(revealer);
}

flow_pass flow_begin_pass(const flow_revealer *revealer, nn_scope *net, int64_t rows)
{
    const flow_masked *masked = revealer->masked;
    ad_tape *tape = nn_tape(net);
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    size_t cells = (size_t)(rows * masked->count) + 1;
    ad_expect_reuse(tape, true);
    return (flow_pass){
        masked,
        revealer->stand_in ? NULL : net,
        tape,
        dtype,
        rows,
        ad_tape_alloc(tape, cells * sizeof(double)),
        ad_tape_alloc(tape, cells),
        ad_tape_alloc(tape, (size_t)(rows * masked->settings.width + 1) * ad_dtype_size(dtype)),
        flow_head_on(tape, masked)};
}

static ad_tensor sums_of(const flow_pass *walk)
{
    return ad_parameter(walk->tape, AD_SHAPE(walk->rows, walk->masked->settings.width), walk->sums,
                        NULL);
}

/* Adds a variable to the sums of the rows in which it has become known. */
static void show(const flow_pass *walk, int variable)
{
    const flow_masked *masked = walk->masked;
    const flow_variable *own = &masked->variables[variable];
    if (!walk->net || !own->input_count)
        return;
    ad_mark mark = ad_tape_mark(walk->tape);
    void *inputs;
    ad_tensor input = flow_zeros_on(walk->tape, walk->rows, own->input_count, &inputs);
    bool any = false;
    for (int64_t row = 0, at = variable; inputs && row < walk->rows; row++, at += masked->count)
        if (!walk->is_shown[at] && flow_is_known(walk->cells[at])) {
            flow_write_inputs(masked, variable, walk->cells + row * masked->count, walk->dtype,
                              inputs, row * own->input_count);
            any = walk->is_shown[at] = true;
        }
    if (any) {
        ad_tensor weights =
            ad_slice(flow_input_weights(walk->net, masked), 0, own->input, own->input_count);
        const void *sums = ad_data(ad_add(sums_of(walk), ad_matmul(input, weights)));
        if (sums)
            ad_convert(walk->dtype, walk->sums, walk->dtype, sums,
                       walk->rows * masked->settings.width);
    }
    ad_tape_rewind(walk->tape, mark);
}

static bool is_due(const flow_pass *walk, int64_t row, int column, int variable)
{
    const double *cells = walk->cells + row * walk->masked->count;
    return walk->skips_parts ? variable == column && !flow_is_known(cells[column])
                             : flow_next_for(walk->masked, column, cells) == variable;
}

/* Settles a column, or one of its parts, in the rows where that is due. */
static void settle_variable(flow_pass *walk, int column, int variable)
{
    const flow_masked *masked = walk->masked;
    const flow_variable *own = &masked->variables[variable];
    ad_mark mark = ad_tape_mark(walk->tape);
    const void *outputs = NULL;
    bool *is_settled = ad_tape_alloc(walk->tape, (size_t)walk->rows + 1);
    for (int64_t row = 0; is_settled && row < walk->rows; row++) {
        double *cells = walk->cells + row * masked->count;
        if (!(is_settled[row] = is_due(walk, row, column, variable)))
            continue;
        if (!own->output_count) { /* a part that never varies */
            cells[variable] = flow_value_of_state(own->law, 0);
            continue;
        }
        if (walk->net && !outputs &&
            !(outputs = ad_data(
                  flow_outputs(walk->net, masked, sums_of(walk), own->output, own->output_count))))
            return;
        walk->head.truth = walk->truth ? walk->truth + row * masked->count : NULL;
        flow_head_open(&walk->head, variable, cells, walk->dtype, outputs, row * own->output_count);
        cells[variable] = walk->settle(walk, row, variable);
        if (variable == column)
            flow_derive_from(masked, column, cells);
    }
    if (outputs && own->law->capacity && walk->spell)
        flow_spell(walk->net, &(flow_spelling){masked, column, walk->cells, walk->rows, is_settled},
                   walk->spell, walk);
    ad_tape_rewind(walk->tape, mark);
    show(walk, variable);
}

void flow_settle_column(flow_pass *walk, int column)
{
    const flow_variable *own = &walk->masked->variables[column];
    for (int i = 0; i < own->part_count; i++)
        settle_variable(walk, column, own->parts[i]);
    settle_variable(walk, column, column);
    for (int i = 0; i < own->part_count; i++)
        show(walk, own->parts[i]);
    for (int i = 0; i < own->relation_count; i++)
        show(walk, own->relations[i]);
}

void flow_show_all(const flow_pass *walk)
{
    const flow_masked *masked = walk->masked;
    memset(walk->is_shown, 0, (size_t)(walk->rows * masked->count));
    memset(walk->sums, 0,
           (size_t)(walk->rows * masked->settings.width) * ad_dtype_size(walk->dtype));
    for (int64_t row = 0; row < walk->rows; row++)
        flow_derive_all(masked, walk->cells + row * masked->count);
    for (int i = 0; i < masked->codec->variable_count; i++)
        show(walk, i);
}
