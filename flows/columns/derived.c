/* Variables that follow from the columns: relations, and parts of one column. */
#include "flows/columns/codec.h"
#include "flows/table/date.h"
#include "flows/table/number.h"

double flow_sum_of_terms(const flow_modelled *relation, const double *cells, int skipped)
{
    double sum = 0;
    for (int i = 0; i < relation->term_count; i++) {
        int column = flow_term_column(relation->terms[i]);
        if (column != skipped)
            sum += isfinite(cells[column]) ? relation->terms[i] > 0 ? cells[column] : -cells[column]
                                           : NAN;
    }
    return sum;
}

int flow_sign_in(const flow_modelled *relation, int column)
{
    for (int i = 0; i < relation->term_count; i++)
        if (relation->terms[i] == -column - 1)
            return -1;
    return 1;
}

int flow_band_of(const flow_modelled *bands, double x)
{
    int band = 0;
    while (band + 1 < bands->period && x > bands->edges[band])
        band++;
    return band;
}

double flow_part_unit(const flow_modelled *part)
{
    return part->period == FLOW_WEEKDAYS ? FLOW_DAY : 1;
}

double flow_snap(const flow_modelled *derived, double x)
{
    return flow_shift_decimal(rint(flow_shift_decimal(x, -derived->last_place)),
                              derived->last_place) +
           0.0;
}

/* A week starts on a Monday, as 5 January 1970 was. */
double flow_period_start(const flow_modelled *date)
{
    return 4 * FLOW_DAY - date->style.utc_offset;
}

double flow_derived_value(const flow_codec *codec, const flow_modelled *derived,
                          const double *cells)
{
    double sum = flow_sum_of_terms(derived, cells, -1);
    if (!derived->period || isnan(sum))
        return flow_snap(derived, sum);
    const flow_modelled *whole = &codec->columns[flow_term_column(derived->terms[0])];
    if (flow_state_of(whole, sum) != 0)
        return NAN;
    if (derived->edges)
        return flow_band_of(derived, sum);
    double local = flow_snap(derived, sum - flow_period_start(whole));
    double days = floor(local / FLOW_DAY);
    return derived->period == FLOW_DAY ? flow_snap(derived, local - days * FLOW_DAY)
                                       : days - derived->period * floor(days / derived->period);
}
