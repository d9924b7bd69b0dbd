#include "flows/evaluation/report.h"

/* Takes `part`, which has said why if it is NULL, and gives back the scratch that it used. */
static bool add(json_t *report, const char *key, json_t *part, const flow_comparison *sets,
                size_t mark, ad_error *error)
{
    ad_arena_rewind(sets->arena, mark);
    return part && (json_object_set_new(report, key, part) == 0 || ad_no_memory(error));
}

static bool add_table_parts(json_t *report, const flow_comparison *sets, size_t mark,
                            ad_error *error)
{
    static const struct {
        const char *key;
        json_t *(*make)(const flow_comparison *sets);
    } parts[] = {{"columns", flow_report_margins},
                 {"pairs", flow_report_pairs},
                 {"detection", flow_report_detection},
                 {"broken_rules", flow_report_rules}};
    if (!add(report, "standardised", flow_report_whole_rows(sets, true, error), sets, mark, error))
        return false;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (!add(report, parts[i].key, parts[i].make(sets), sets, mark, error))
            return ad_no_memory(error);
    return json_object_set_new(report, "examined_columns", json_integer(sets->examined)) == 0 ||
           ad_no_memory(error);
}

static char *compare(const flow_comparison *sets, ad_error *error)
{
    const flow_evaluate_options *options = &sets->options;
    if (options->inspect)
        options->inspect(options->codec, sets->joint_rows, flow_compared_row(sets, sets->starts[0]),
                         sets->values, options->user);
    size_t mark = ad_arena_mark(sets->arena);
    json_t *report = json_pack("{sI sI sI}", "joint_rows", (json_int_t)sets->joint_rows,
                               "block_rows", (json_int_t)flow_report_block_rows(sets),
                               "column_rows", (json_int_t)sets->half_rows);
    if ((report || ad_no_memory(error)) &&
        add(report, "joint", flow_report_whole_rows(sets, false, error), sets, mark, error) &&
        (!sets->is_table || add_table_parts(report, sets, mark, error)) &&
        (!options->train ||
         add(report, "nearness", flow_report_nearness(sets, error), sets, mark, error)))
        return nn_json_print(report, error);
    json_decref(report);
    return NULL;
}

char *flow_evaluate(const flow_table *samples, const flow_table *reference,
                    const flow_evaluate_options *options, ad_error *error)
{
    if (!ad_given(samples, "samples", error) || !ad_given(reference, "reference", error))
        return NULL;
    ad_arena arena = {0};
    flow_comparison sets = {options ? *options : (flow_evaluate_options){0}, &arena};
    flow_codec *fitted = NULL;
    if (!sets.options.codec)
        sets.options.codec = fitted = flow_codec_fit(reference, NULL, FLOW_SCALE_NONE, error);
    char *text = sets.options.codec && flow_comparison_draw(&sets, samples, reference, error)
                     ? compare(&sets, error)
                     : NULL;
    ad_arena_free(&arena);
    flow_codec_free(fitted);
    return text;
}
