/* Drawing a codec's states with no network: apart from each other, at their shares. */
#ifndef TESTS_SUPPORT_STATES_H
#define TESTS_SUPPORT_STATES_H

#include "flows/columns/given.h"
#include "flows/masked/masked.h"

/* Begins `count` decoded rows, around the settings and the rows of `from` unless that is NULL. */
static inline bool draw_states(const flow_codec *codec, flow_strings settings,
                               const flow_dataset *from, int64_t count, double *drawn,
                               ad_error *error)
{
    flow_given given = {codec};
    double *cells = flow_zeros(count * codec->variable_count, sizeof *cells);
    flow_masked *masked =
        flow_masked_create(codec, (flow_masked_settings){.orders = 1, .components = 10}, error);
    flow_revealer *revealer = masked ? flow_revealer_create(masked, NULL, NULL, error) : NULL;
    bool ok =
        revealer && (cells || ad_no_memory(error)) && flow_given_open(&given, settings, error);
    for (int64_t row = 0; ok && cells && row < count; row++)
        ok = flow_given_row(&given, from, row, cells + row * codec->variable_count, error);
    ok = ok && flow_reveal_cells(revealer, &(flow_reveal_request){0, count, cells}, error);
    for (int64_t row = 0; ok && cells && row < count; row++)
        for (int i = 0; i < codec->column_count; i++)
            if (codec->columns[i].value >= 0)
                drawn[row * codec->layout.value_count + codec->columns[i].value] =
                    cells[row * codec->variable_count + i];
    flow_given_close(&given);
    flow_revealer_free(revealer);
    flow_masked_free(masked);
    free(cells);
    return ok;
}

#endif
