#include "tools/inputs.h"

static const char *encoding;
static int header, decimal;

const option_entry input_options[] = {
    {"encoding", "NAME", "the encoding of text files (UTF-8)", .text = &encoding},
    {"header", "auto|yes|no", "whether the first row names the columns", .choice = &header},
    {"decimal", "auto|.|,", "the decimal mark", .choice = &decimal},
    {0}};

flow_table *input_table(const char *name, flow_read_options options)
{
    options.encoding = encoding;
    options.header = (flow_header)header;
    options.decimal = "\0.,"[decimal];
    ad_error error;
    flow_table *table = flow_table_read(name, &options, &error);
    command_check(table, &error);
    command_note_lines(flow_table_notes(table));
    return table;
}
