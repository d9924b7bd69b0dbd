#include "flows/columns/times.h"
#include "flows/table/number.h"
#include <inttypes.h>

static bool list_snapshots(flow_modelled *column, flow_numbers data, ad_error *error)
{
    const flow_table *table = data.table;
    double *times = column->notable;
    for (int64_t row = 0; row < table->rows; row++)
        if (isnan(times[row] = flow_number_at(data, row)))
            return ad_fail(error, "row %" PRId64 " has no time", flow_stored_row(table, row) + 1);
    qsort(times, (size_t)table->rows, sizeof *times, flow_compare_numbers);
    for (int64_t start = 0, end = 0; start < table->rows; start = end) {
        while (end < table->rows && times[end] == times[start])
            end++;
        if (column->notable_count == FLOW_MOST_SNAPSHOTS)
            return ad_fail(error, "there are over %d different times; round them",
                           FLOW_MOST_SNAPSHOTS);
        if (end - start < FLOW_CROWD) {
            char text[FLOW_CELL_SIZE];
            flow_format_cell(column, times[start], text);
            return ad_fail(error, "fewer than %d rows have the time %s; round the times",
                           FLOW_CROWD, text);
        }
        times[column->notable_count++] =
            data.column->element == FLOW_FLOAT32 ? flow_widen((float)times[start]) : times[start];
    }
    return column->notable_count > 1 || ad_fail(error, "every row has the same time");
}

bool flow_fit_snapshots(flow_modelled *column, flow_numbers data, ad_error *error)
{
    free(column->notable);
    column->notable_count = 0;
    column->is_listed = true;
    if (!(column->notable = flow_zeros(data.table->rows, sizeof *column->notable)))
        return ad_no_memory(error);
    if (flow_is_numeric(column) ? list_snapshots(column, data, error)
                                : ad_fail(error, "times are numbers, dates or durations"))
        return true;
    return error && ad_fail_as(error, AD_ERROR_DATA, "%s: column %.60s gives no snapshots: %s",
                               data.table->name, column->name, error->message);
}

/* It is rounded, so that it gives back the time from which t was worked out. */
double flow_time_at(const flow_modelled *times, double t)
{
    double first = times->notable[0], span = times->notable[times->notable_count - 1] - first;
    double time = first + t * span, steps = pow(10, 10 - ceil(log10(span)));
    for (int i = 0; i < times->notable_count; i++)
        if (fabs(time - times->notable[i]) * steps < 1)
            return times->notable[i];
    return steps > 1 ? round(time * steps) / steps : round(time);
}

bool flow_check_time(const flow_modelled *times, double time, ad_error *error)
{
    double first = times->notable[0], last = times->notable[times->notable_count - 1];
    if (time >= first && time <= last)
        return true;
    char ends[2][FLOW_CELL_SIZE];
    flow_format_cell(times, first, ends[0]);
    flow_format_cell(times, last, ends[1]);
    return ad_fail(error, "the flow knows %.60s only from %s to %s", times->name, ends[0], ends[1]);
}

bool flow_codec_parse_time(const flow_codec *codec, const char *text, double *t, ad_error *error)
{
    if (!ad_given(codec, "codec", error) || !ad_given(text, "text", error))
        return false;
    const flow_modelled *times = flow_codec_times(codec);
    double time;
    if (!times)
        return (flow_parse_number(flow_span_of(text), '.', t) && *t >= 0 && *t <= 1) ||
               ad_fail(error, "the flow's time runs from 0 to 1, and cannot be \"%s\"", text);
    if (!flow_parse_cell(times, flow_span_of(text), &time))
        return ad_fail(error, "%.60s takes a %s such as %s, not \"%s\"", times->name,
                       times->kind->type.notation->noun, times->kind->type.notation->example, text);
    *t =
        (time - times->notable[0]) / (times->notable[times->notable_count - 1] - times->notable[0]);
    return flow_check_time(times, time, error);
}
