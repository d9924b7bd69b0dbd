#include "flows/model/model.h"

/* The file spells these as it does options. */
static const flow_option status = {"status", .size = sizeof(flow_fit_status),
                                   FLOW_CHOICES("unfinished", "finished", "diverged")};
static const flow_option fingerprint = {"fingerprint", .type = FLOW_OPTION_SEED};

bool flow_history_append(flow_history *history, flow_fit_point point, ad_error *error)
{
    int count = history->point_count;
    if ((count & (count - 1)) == 0) { /* the room is the next power of two */
        flow_fit_point *points = realloc(history->points, (count ? 2 * count : 1) * sizeof point);
        if (!points)
            return ad_no_memory(error);
        history->points = points;
    }
    history->points[history->point_count++] = point;
    return true;
}

flow_fit_point *flow_history_kept(const flow_history *history)
{
    for (int i = 0; i < history->point_count; i++)
        if (history->points[i].step == history->kept_step)
            return &history->points[i];
    return NULL;
}

bool flow_model_learnt_nothing(const flow_model *model)
{
    const flow_history *history = flow_model_history(model);
    const flow_fit_point *kept = history ? flow_history_kept(history) : NULL;
    return kept && history->step > 0 && kept->validation_loss == history->points[0].validation_loss;
}

static double number_or_nan(const json_t *json)
{
    return json_is_number(json) ? json_number_value(json) : NAN;
}

json_t *flow_history_to_json(const flow_learnt *learnt)
{
    const flow_history *history = &learnt->history;
    const flow_run_state *run = &learnt->run;
    json_t *curve = json_array();
    for (int i = 0; i < history->point_count; i++) {
        const flow_fit_point *point = &history->points[i];
        curve = nn_json_append(curve, json_pack("[Ioof]", (json_int_t)point->step,
                                                nn_json_number(point->training_loss),
                                                nn_json_number(point->validation_loss),
                                                point->learning_rate));
    }
    json_t *spellers =
        run->lowest_letters_loss > 0
            ? json_pack("[If]", (json_int_t)run->spellers_step, run->lowest_letters_loss)
            : NULL;
    return json_pack("{s:s, s:I, s:I, s:I, s:I, s:o, s:{s:s, s:I, s:I, s:o, s:o, s:o*}}", "status",
                     status.choices[history->status], "steps", (json_int_t)history->step,
                     "kept-step", (json_int_t)history->kept_step, "training-rows",
                     (json_int_t)history->training_rows, "validation-rows",
                     (json_int_t)history->validation_rows, "curve", curve, "run", "fingerprint",
                     flow_option_format(&fingerprint, &run->fingerprint).text, "validation-draws",
                     (json_int_t)run->validation_draws, "reflow-pairs",
                     (json_int_t)run->reflow_pairs, "loss-sum", nn_json_number(run->loss_sum),
                     "lowest-loss", nn_json_number(run->lowest_loss), "spellers", spellers);
}

static bool read_count(int64_t *count, const json_t *json, double most)
{
    *count = json_integer_value(json);
    return json_is_integer(json) && *count >= 0 && (double)*count <= most;
}

bool flow_history_from_json(flow_learnt *learnt, json_t *json, ad_error *error)
{
    flow_history *history = &learnt->history;
    flow_run_state *run = &learnt->run;
    const json_t *state = json_object_get(json, "run"), *row;
    run->loss_sum = number_or_nan(json_object_get(state, "loss-sum"));
    run->lowest_loss = number_or_nan(json_object_get(state, "lowest-loss"));
    bool ok =
        flow_option_set(&status, &history->status,
                        json_string_value(json_object_get(json, "status")), NULL) &&
        read_count(&history->step, json_object_get(json, "steps"), 1e12) &&
        read_count(&history->kept_step, json_object_get(json, "kept-step"), 1e12) &&
        read_count(&history->training_rows, json_object_get(json, "training-rows"), 1e15) &&
        read_count(&history->validation_rows, json_object_get(json, "validation-rows"), 1e15) &&
        read_count(&run->validation_draws, json_object_get(state, "validation-draws"), 1e7) &&
        read_count(&run->reflow_pairs, json_object_get(state, "reflow-pairs"), 1e7) &&
        flow_option_set(&fingerprint, &run->fingerprint,
                        json_string_value(json_object_get(state, "fingerprint")), NULL);
    const json_t *spellers = json_object_get(state, "spellers");
    run->lowest_letters_loss = json_number_value(json_array_get(spellers, 1));
    ok &= !spellers || read_count(&run->spellers_step, json_array_get(spellers, 0), 1e12);
    size_t index;
    json_array_foreach (json_object_get(json, "curve"), index, row) {
        flow_fit_point point = {0, number_or_nan(json_array_get(row, 1)),
                                number_or_nan(json_array_get(row, 2)),
                                json_number_value(json_array_get(row, 3))};
        ok &= read_count(&point.step, json_array_get(row, 0), (double)history->step);
        if (!flow_history_append(history, point, error))
            return false;
    }
    return (ok && (history->point_count == 0 || flow_history_kept(history))) ||
           ad_fail_as(error, AD_ERROR_DATA, "its record of training is not valid");
}
