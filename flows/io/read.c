/* From a name to the reader of its format, and files of labels. */
#include "flows/io/formats.h"
#include "flows/table/retype.h"

#include <inttypes.h>
#include <sys/stat.h>

static const char *foreign_format(const flow_bytes *input)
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

static bool read_opened(flow_table *table, flow_bytes *input, ad_error *error)
{
    const unsigned char *magic = input->magic;
    if (!input->magic_length)
        return ad_fail_as(error, AD_ERROR_DATA, "it is empty");
    if (memcmp(magic, "\x93NUMPY", 6) == 0)
        return flow_read_npy(table, input, error);
    if (!table->options.encoding && !magic[0] && !magic[1] && magic[2] >= 8 && magic[2] <= 14)
        return flow_read_idx(table, input, error);
    if (foreign_format(input))
        return ad_fail_as(error, AD_ERROR_DATA, "it is %s; save it as CSV or .npy",
                          foreign_format(input));
    return flow_read_delimited(table, input, error);
}

bool flow_read_named(flow_table *table, const char *name, ad_error *error)
{
    struct stat status;
    if (flow_table_is_builtin(name)) {
        if (stat(name, &status) == 0 && S_ISREG(status.st_mode))
            flow_table_note(table, "this is the built-in set; for the file, write ./%s", name);
        return flow_table_make_builtin(table, error);
    }
    flow_bytes input;
    bool ok = flow_bytes_open(&input, name, error) && read_opened(table, &input, error);
    flow_bytes_close(&input);
    return ok;
}

static flow_table *read_labels(const flow_table *table, flow_header header, ad_error *error)
{
    const char *path = table->options.labels;
    flow_table *labels = flow_table_create(
        flow_file_name(path), &(flow_read_options){.header = header}, table->types, NULL, error);
    if (!labels || (flow_read_named(labels, path, error) &&
                    (labels->column_count == 1 + labels->columns[0].is_unnamed ||
                     ad_fail_as(error, AD_ERROR_DATA, "labels must be one column"))))
        return labels;
    return flow_table_finish(labels, false, error);
}

static flow_table *copy_labels(const flow_table *table, ad_error *error)
{
    flow_table *labels = flow_table_create("the labels", NULL, table->types, NULL, error);
    return !labels || flow_table_copy_columns(labels, table->options.label_column, 1, table->rows,
                                              error)
               ? labels
               : flow_table_finish(labels, false, error);
}

static bool adopt_labels(flow_table *table, flow_table *labels, ad_error *error)
{
    flow_column *from = &labels->columns[labels->column_count - 1];
    if (labels->rows != table->rows)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "it has %" PRId64 " rows, but %s has %" PRId64 " labels", table->rows,
                          labels->name, labels->rows);
    if (flow_first_long_integer(labels, from) >= 0 && !flow_column_make_words(labels, from, error))
        return false;
    if (from->why_ignored)
        return ad_fail_as(error, AD_ERROR_DATA, "%s holds no classes: %s", labels->name,
                          from->why_ignored);
    double *cells = flow_zeros(table->rows, sizeof *cells);
    flow_column *to = &table->columns[table->column_count++];
    *to = (flow_column){strdup("label"),         .notation = &flow_text_notation,
                        .is_condition = true,    .is_label = true,
                        .is_demanded = true,     .cells = (char *)cells,
                        .stride = sizeof *cells, .holds_words = from->holds_words,
                        .words = from->words,    .own_cells = cells};
    from->words = (flow_words){0};
    for (int64_t row = 0; cells && row < table->rows; row++)
        cells[row] = flow_stored_cell(from, row);
    return (cells && to->name) || ad_no_memory(error);
}

bool flow_read_labels(flow_table *table, ad_error *error)
{
    const char *path = table->options.labels;
    if (!path && !table->options.label_column)
        return true;
    if (flow_table_find(table, "label") >= 0)
        return ad_fail_as(
            error, AD_ERROR_DATA,
            "it has a column called label already; name that in the option \"condition\"");
    flow_table *labels =
        path ? read_labels(table, FLOW_HEADER_AUTO, error) : copy_labels(table, error);
    /* One column of words does not show whether the first is a name, but its length does. */
    if (labels && labels->has_names && labels->rows == table->rows - 1 &&
        labels->columns[0].holds_words) {
        flow_table_free(labels);
        labels = read_labels(table, FLOW_HEADER_NO, error);
    }
    bool ok = labels && adopt_labels(table, labels, error);
    flow_table_free(labels);
    return ok;
}
