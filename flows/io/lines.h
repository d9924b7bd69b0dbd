/* An input as lines of UTF-8. */
#ifndef FLOWS_IO_LINES_H
#define FLOWS_IO_LINES_H

#include "flows/io/bytes.h"
#include "flows/table/words.h"
#include <iconv.h>

typedef struct {
    flow_bytes *input;
    const char *encoding; /* if not NULL, `converter` is open */
    iconv_t converter;
    char *raw; /* bytes on their way to the converter */
    size_t raw_length;
    char *text; /* lines that end in '\n' alone; `next` is the first unread byte */
    int64_t next, length, capacity;
    int64_t number; /* of the last line read, from 1 */
    bool forgets;   /* whether lines that were read may be dropped; until then it can rewind */
    bool after_return, ended;
} flow_lines;

/* Close it even on failure. */
bool flow_lines_open(flow_lines *lines, flow_bytes *input, const char *encoding, ad_error *error);

void flow_lines_close(flow_lines *lines);

/* The next line, which lasts until the next call. After the last, `line->at` is NULL. */
bool flow_lines_next(flow_lines *lines, flow_span *line, ad_error *error);

void flow_lines_rewind(flow_lines *lines);

#endif
