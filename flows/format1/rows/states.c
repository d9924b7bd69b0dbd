#include "flows/format1/rows/states.h"
#include "flows/columns/kinds/numbers.h"

struct flow_format1_states {
    const flow_codec *codec;
    flow_posterior *all, *given;
    int32_t *states;
    double *uniform;
};

flow_format1_states *flow_format1_states_create(const flow_codec *codec, ad_error *error)
{
    const flow_joint *joint = codec->joint;
    flow_format1_states *law = calloc(1, sizeof *law);
    if (law)
        *law =
            (flow_format1_states){codec, flow_posterior_create(joint), flow_posterior_create(joint),
                                  flow_zeros(joint->count, sizeof(int32_t)),
                                  flow_zeros(joint->count + 1, sizeof(double))};
    if (law && law->all && law->given && law->states && law->uniform)
        return law;
    flow_format1_states_free(law);
    ad_no_memory(error);
    return NULL;
}

void flow_format1_states_free(flow_format1_states *law)
{
    if (!law)
        return;
    flow_posterior_free(law->all);
    flow_posterior_free(law->given);
    free(law->states);
    free(law->uniform);
    free(law);
}

static double observe(flow_format1_states *law, flow_posterior *posterior, const double *cells,
                      bool only_conditions)
{
    int32_t *state = law->states;
    for (int i = 0; i < law->codec->column_count; i++) {
        const flow_modelled *column = &law->codec->columns[i];
        bool is_told = cells[i] != FLOW_HIDDEN && (column->is_condition || !only_conditions);
        if (column->states > 1)
            *state++ = is_told ? flow_state_of(column, cells[i]) : FLOW_ANY_STATE;
    }
    return flow_posterior_observe(posterior, law->states);
}

void flow_format1_draw(flow_format1_states *law, uint64_t seed, int64_t row, double *cells)
{
    const flow_codec *codec = law->codec;
    ad_stream stream = ad_stream_named(seed, "given", 0);
    int variables = codec->joint->count;
    uint64_t index = (uint64_t)row * (uint64_t)(variables + 1 + codec->column_count);
    observe(law, law->given, cells, false);
    for (int v = 0; variables && v <= variables; v++) /* a rare category needs more than 23 bits */
        law->uniform[v] =
            ((double)ad_draw_below(stream, index + v, UINT64_C(1) << 52) + 0.5) * 0x1p-52;
    if (variables)
        flow_posterior_draw(law->given, law->uniform, law->states);
    const int32_t *next = law->states;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        int32_t state = column->states > 1 ? *next++ : 0;
        if (column->value < 0 || cells[i] != FLOW_HIDDEN)
            continue;
        if (state >= column->format1.bin_count) {
            cells[i] = flow_value_of_state(column, state);
            continue;
        }
        double place = (double)ad_draw_below(stream, index + variables + 1 + i, 1 << 30) * 0x1p-30;
        cells[i] =
            flow_round_number(column, flow_format1_bin_value(&column->format1, state, place));
    }
}

double flow_format1_score(flow_format1_states *law, const double *cells)
{
    return observe(law, law->all, cells, false) - observe(law, law->given, cells, true);
}
