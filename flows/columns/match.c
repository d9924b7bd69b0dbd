/* Finding a codec's columns in a table. */
#include "flows/columns/codec.h"
#include "flows/table/retype.h"

/* The sets of a codec's columns that a table without names may hold, in the order of trying. */
typedef enum { GENERATED, ALL_BUT_LABEL, MODELLED, COORDINATES, CONDITIONS } column_set;

static bool is_in(column_set set, const flow_modelled *column)
{
    const bool is_member[] = {!column->why_ignored && !column->is_label, !column->is_label,
                              !column->why_ignored, column->is_moved, column->is_condition};
    return is_member[set];
}

static bool is_offered(const flow_column *column)
{
    return !column->why_ignored && !column->is_label &&
           !(column->is_unnamed && !column->is_demanded);
}

/* Pairs the codec's columns in `set` with the table's in order, if they are as many. */
static bool match_in_order(const flow_codec *codec, column_set set, const flow_table *table,
                           int *matches)
{
    int next = 0;
    for (int i = 0; i <= codec->column_count; i++) {
        while (next < table->column_count && !is_offered(&table->columns[next]))
            next++;
        if (i == codec->column_count)
            break;
        const flow_modelled *column = &codec->columns[i];
        if (is_in(set, column) && next == table->column_count)
            return false;
        matches[i] = is_in(set, column) && !column->why_ignored ? next : -1;
        next += is_in(set, column);
    }
    return next == table->column_count;
}

static bool has_same_role(const flow_modelled *column, const flow_column *from)
{
    if (strcmp(column->name, from->name) != 0 || column->is_label != from->is_label ||
        column->is_time != from->is_time)
        return false;
    /* What an option left out must stay out. What a guess left out may be guessed otherwise now.
     * The reason tells which it was; the first release spelled its options with dashes. */
    if (column->why_ignored)
        return from->why_ignored ||
               !(strstr(column->why_ignored, "the option") || strstr(column->why_ignored, "--"));
    const flow_type *type = &column->kind->type;
    const flow_notation *notation = from->notation ? from->notation : &flow_number_notation;
    bool may_be = notation == type->notation ||
                  (notation == &flow_number_notation && flow_is_numeric(column));
    return column->is_condition == from->is_condition && !from->why_ignored &&
           (from->type ? from->type == type : may_be);
}

static bool has_same_columns(const flow_codec *codec, const flow_table *table)
{
    bool same = codec->column_count == table->column_count;
    for (int i = 0; same && i < codec->column_count; i++)
        same = has_same_role(&codec->columns[i], &table->columns[i]);
    return same;
}

bool flow_codec_suits(const flow_codec *codec, const flow_table *table, ad_error *error)
{
    if (codec->images.is_array != table->images.is_array && codec->pixel_count &&
        table->images.item.rank)
        return ad_fail(error, "it was trained with the option \"items\" set to %s",
                       codec->images.is_array ? "arrays" : "images");
    if (!has_same_columns(codec, table))
        return ad_fail_as(error, AD_ERROR_DATA,
                          "it was trained on other data, or on other columns");
    const flow_modelled *entity = flow_codec_entity(codec);
    if (entity && !table->columns[entity - codec->columns].is_entity)
        return ad_fail(error, "it was trained with the option \"entity\" set to %.60s",
                       entity->name);
    if (!entity && table->is_entity_named)
        return ad_fail(error, "it was trained without the option \"entity\", which would change "
                              "the rows that are held out");
    for (int i = 0; table->keeps_rare && i < codec->column_count; i++)
        if (codec->columns[i].is_pooled)
            return ad_fail(error, "it was trained without the option \"keep-rare\"");
    return true;
}

static bool match_by_position(const flow_codec *codec, const flow_table *table, flow_use use,
                              int *matches, ad_error *error)
{
    if (use == FLOW_USE_ROWS && has_same_columns(codec, table)) {
        for (int i = 0; i < codec->column_count; i++)
            matches[i] = codec->columns[i].why_ignored ? -1 : i;
        return true;
    }
    int last = table->column_count - 1, offered = 0, modelled = 0;
    for (int tried = 0; tried <= (use == FLOW_USE_ROWS ? MODELLED : COORDINATES); tried++) {
        /* What is given is most likely the conditions alone. */
        column_set set = use != FLOW_USE_GIVEN ? tried : tried ? COORDINATES - tried : CONDITIONS;
        if (!match_in_order(codec, set, table, matches))
            continue;
        for (int i = 0; i < codec->column_count; i++)
            if (codec->columns[i].is_label && last >= 0 && table->columns[last].is_label)
                matches[i] = codec->columns[i].why_ignored ? -1 : last;
        return true;
    }
    for (int i = 0; i <= last; i++)
        offered += is_offered(&table->columns[i]);
    for (int i = 0; i < codec->column_count; i++)
        modelled += is_in(GENERATED, &codec->columns[i]);
    return ad_fail_as(error, AD_ERROR_DATA,
                      "%s has %d columns where the model has %d, and no names to match them by",
                      table->name, offered, modelled);
}

/* Returns how many were found. */
static int match_by_name(const flow_codec *codec, const flow_table *table, int *matches)
{
    int found = 0;
    for (int i = 0; i < codec->column_count; i++) {
        const char *name = codec->columns[i].name;
        bool in_place = i < table->column_count && strcmp(table->columns[i].name, name) == 0;
        matches[i] = codec->columns[i].why_ignored ? -1
                     : in_place                    ? i
                                                   : flow_table_find(table, name);
        /* A loose match must not take the column that another one names exactly. */
        for (int j = 0; matches[i] >= 0 && strcmp(table->columns[matches[i]].name, name) != 0 &&
                        j < codec->column_count;
             j++)
            if (strcmp(table->columns[matches[i]].name, codec->columns[j].name) == 0)
                matches[i] = -1;
        found += matches[i] >= 0 && !codec->columns[i].is_label;
    }
    return found;
}

bool flow_codec_match(const flow_codec *codec, const flow_table *table, flow_use use, int *matches,
                      ad_error *error)
{
    ad_shape wanted = codec->images.point, offered = table->images.point;
    if (use != FLOW_USE_GIVEN && codec->images.is_array &&
        !ad_shape_equal(codec->images.item, table->images.item))
        return ad_fail_as(error, AD_ERROR_DATA, "%s does not hold the model's arrays of shape %s",
                          table->name, ad_shape_format(codec->images.item).text);
    if (use != FLOW_USE_GIVEN && wanted.rank != offered.rank)
        return ad_fail_as(error, AD_ERROR_DATA, "%s holds %s, but the model is of %s", table->name,
                          wanted.rank              ? "a table"
                          : table->images.is_array ? "arrays"
                                                   : "images",
                          wanted.rank ? "images" : "a table");
    if (use != FLOW_USE_GIVEN && !ad_shape_equal(wanted, offered))
        return ad_fail_as(
            error, AD_ERROR_DATA,
            "%s holds images of height, width and channels %s, but the model's are %s", table->name,
            ad_shape_format(offered).text, ad_shape_format(wanted).text);
    int found = table->has_names ? match_by_name(codec, table, matches) : 0;
    bool names_label = use == FLOW_USE_GIVEN && flow_table_find(table, "label") >= 0;
    if (table->has_names && (codec->has_names || found || names_label))
        return true;
    return match_by_position(codec, table, use, matches, error);
}

bool flow_codec_follow(flow_table *table, ad_error *error)
{
    const flow_codec *codec = table->options.like;
    int *matches = flow_zeros(codec->column_count, sizeof *matches);
    bool *used = flow_zeros(table->column_count, sizeof *used), ok = matches && used;
    bool matched = ok && flow_codec_match(codec, table, FLOW_USE_ROWS, matches, NULL);
    for (int i = 0; matched && i < codec->column_count; i++) {
        if (matches[i] < 0)
            continue;
        const flow_modelled *like = &codec->columns[i];
        flow_column *column = &table->columns[matches[i]];
        used[matches[i]] = column->is_demanded = column->is_followed = true;
        column->is_time = like->is_time;
        column->is_real = like->kind == &flow_real_kind;
        column->style.utc_offset = like->style.utc_offset;
        column->has_empty_question =
            table->keeps_all && flow_words_find(&like->levels, flow_span_of("?")) < 0;
        column->is_literal = like->is_literal;
        column->has_level_na = flow_words_find(&like->levels, flow_span_of("NA")) >= 0;
        /* An array's numbers are decoded values, but typed or long ones are a category's texts. */
        bool are_texts = column->type || flow_first_long_integer(table, column) >= 0;
        if (!column->notation || (are_texts && !flow_is_numeric(like)))
            column->notation = like->kind->type.notation;
    }
    for (int i = 0; matched && i < table->column_count; i++)
        if (!used[i] && !table->columns[i].why_ignored)
            table->columns[i].why_ignored = "the model does not use it";
    const flow_modelled *entity = table->is_entity_named ? NULL : flow_codec_entity(codec);
    int found = entity ? flow_table_find(table, entity->name) : -1;
    if (found >= 0)
        table->columns[found].is_entity = true;
    free(matches);
    free(used);
    return ok || ad_no_memory(error);
}
