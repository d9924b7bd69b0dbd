/* From a name or an array to a finished table. */
#include "flows/table/grow.h"
#include "flows/table/table.h"
#include "flows/table/text.h"
#include <inttypes.h>
#include <sys/stat.h>

static const char *foreign_format(const flow_input *input)
{
    static const struct {
        const char *magic, *name;
    } formats[] = {
        {"PK\3\4", "a zip archive, such as .xlsx or .npz"},
        {"\xd0\xcf\x11\xe0", "an .xls workbook"},
        {"PAR1", "a Parquet file"},
        {"\x89HDF", "an HDF5 file"},
        {"\x89PNG", "a PNG picture"},
        {"BZh91AY", "compressed with bzip2"},
        {"\xfd\x37zXZ", "compressed with xz"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd"},
        {"{\"", "JSON"},
        {"[{", "JSON"},
        {"<?xml", "XML"},
        {"<!DOCTYP", "a web page"},
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (memcmp(input->magic, formats[i].magic, strlen(formats[i].magic)) == 0)
            return formats[i].name;
    return NULL;
}

static bool plan_array(flow_table *table, const flow_read_options *options, ad_error *error)
{
    if (options->encoding || options->header || options->decimal)
        return ad_fail(error, "--encoding, --header and --decimal are for text, which this is not");
    return flow_table_plan(table, options, error);
}

static bool read_opened(flow_table *table, flow_input *input, const flow_read_options *options,
                        ad_error *error)
{
    const unsigned char *magic = input->magic;
    if (!input->magic_length)
        return ad_fail_as(error, AD_ERROR_DATA, "it is empty");
    if (memcmp(magic, "\x93NUMPY", 6) == 0)
        return flow_read_npy(table, input, error) && plan_array(table, options, error);
    if (!options->encoding && !magic[0] && !magic[1] && magic[2] >= 8 && magic[2] <= 14)
        return flow_read_idx(table, input, error) && plan_array(table, options, error);
    if (foreign_format(input))
        return ad_fail_as(error, AD_ERROR_DATA, "it is %s; save it as CSV or .npy",
                          foreign_format(input));
    return flow_read_delimited(table, input, options, error);
}

static bool read_named(flow_table *table, const char *name, const flow_read_options *options,
                       ad_error *error)
{
    struct stat status;
    if (flow_table_is_builtin(name)) {
        if (stat(name, &status) == 0 && S_ISREG(status.st_mode))
            flow_table_note(table, "this is the built-in set; for the file, write ./%s", name);
        return flow_make_builtin(table, options, error) && plan_array(table, options, error);
    }
    flow_input input;
    bool ok = flow_input_open(&input, name, error) && read_opened(table, &input, options, error);
    flow_input_close(&input);
    return ok;
}

static flow_table *create_table(const char *name, ad_error *error)
{
    flow_table *table = calloc(1, sizeof *table);
    if (table && (table->name = strdup(strcmp(name, "-") == 0 ? "standard input" : name)))
        return table;
    free(table);
    flow_no_memory(error);
    return NULL;
}

/* Passes a table on, or frees it and says which one failed. */
static flow_table *outcome(flow_table *table, bool ok, ad_error *error)
{
    if (ok)
        return table;
    if (table)
        ad_fail_within(error, "%s", table->name);
    flow_table_free(table);
    return NULL;
}

static flow_table *read_labels(const char *path, flow_header header, ad_error *error)
{
    flow_table *labels = create_table(path, error);
    flow_read_options options = {.header = header};
    bool ok = labels && read_named(labels, path, &options, error);
    if (ok && labels->column_count != 1 + labels->columns[0].is_unnamed)
        ok = ad_fail_as(error, AD_ERROR_DATA, "labels must be one column");
    return outcome(labels, ok, error);
}

static bool adopt_labels(flow_table *table, flow_table *labels, ad_error *error)
{
    flow_column *from = &labels->columns[labels->column_count - 1];
    if (labels->rows != table->rows)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "it has %" PRId64 " rows, but %s has %" PRId64 " labels", table->rows,
                          labels->name, labels->rows);
    if (from->type == FLOW_IGNORED)
        return ad_fail_as(error, AD_ERROR_DATA, "%s holds no classes: %s", labels->name,
                          from->why_ignored);
    double *cells = flow_zeros(table->rows, sizeof *cells);
    flow_column *to = &table->columns[table->column_count++];
    *to = (flow_column){strdup("label"),         FLOW_CATEGORY,
                        .is_condition = true,    .is_label = true,
                        .is_demanded = true,     .cells = (char *)cells,
                        .stride = sizeof *cells, .holds_words = from->holds_words,
                        .words = from->words,    .own_cells = cells};
    from->words = (flow_words){0};
    for (int64_t row = 0; cells && row < table->rows; row++)
        cells[row] = flow_stored_cell(from, row);
    return (cells && to->name) || flow_no_memory(error);
}

static bool join_labels(flow_table *table, const char *path, ad_error *error)
{
    if (flow_table_find(table, "label") >= 0)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "it has a column called label already; use --condition label");
    flow_table *labels = read_labels(path, FLOW_HEADER_AUTO, error);
    /* One column of words does not show whether the first is a name, but its length does. */
    if (labels && labels->has_names && labels->rows == table->rows - 1 &&
        labels->columns[0].holds_words) {
        flow_table_free(labels);
        labels = read_labels(path, FLOW_HEADER_NO, error);
    }
    bool ok = labels && adopt_labels(table, labels, error);
    flow_table_free(labels);
    return ok;
}

static bool finish(flow_table *table, const flow_read_options *options, ad_error *error)
{
    return (!options->labels || join_labels(table, options->labels, error)) &&
           flow_table_settle(table, options, error);
}

static const flow_read_options no_options;

flow_table *flow_table_read(const char *name, const flow_read_options *options, ad_error *error)
{
    options = options ? options : &no_options;
    flow_table *table = create_table(name, error);
    return outcome(
        table, table && read_named(table, name, options, error) && finish(table, options, error),
        error);
}

static bool copy_array(flow_table *table, flow_array array, const void *values,
                       const char *const *names, ad_error *error)
{
    if (!flow_array_check(array, error))
        return false;
    if (!ad_given(values, "values", error))
        return false;
    size_t size = (size_t)ad_shape_size(array.shape) * flow_element_size(array.element);
    table->storage = malloc(size);
    if (!table->storage)
        return flow_no_memory(error);
    memcpy(table->storage, values, size);
    if (!flow_array_adopt(table, array, error))
        return false;
    flow_span *spans = flow_zeros(table->column_count, sizeof *spans);
    if (!spans)
        return flow_no_memory(error);
    for (int i = 0; names && i < table->column_count; i++)
        spans[i] = flow_span_of(names[i]);
    bool ok = !names || flow_table_name_columns(table, spans, 0, error);
    free(spans);
    return ok;
}

flow_table *flow_table_from_array(ad_dtype dtype, const void *values, ad_shape shape,
                                  const char *const *names, const flow_read_options *options,
                                  ad_error *error)
{
    options = options ? options : &no_options;
    flow_array array = {dtype == AD_F64 ? FLOW_F64 : FLOW_F32, shape};
    flow_table *table = create_table("the array", error);
    if (!table)
        return NULL;
    table->is_from_memory = true;
    bool ok = copy_array(table, array, values, names, error) && plan_array(table, options, error) &&
              finish(table, options, error);
    for (int i = 0; ok && !options->like && i < table->column_count; i++)
        if (flow_why_left_out(&table->columns[i]))
            flow_table_note(table, "column %.60s is left out: %s", table->columns[i].name,
                            flow_why_left_out(&table->columns[i]));
    return outcome(table, ok, error);
}
