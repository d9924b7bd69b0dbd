#include "flows/io/lines.h"
#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "flows/table/text.h"
#include <errno.h>
#include <inttypes.h>

/* One byte of any encoding gives at most EXPANSION of UTF-8. */
enum { CHUNK = 1 << 16, EXPANSION = 4 };

bool flow_lines_open(flow_lines *lines, flow_bytes *input, const char *encoding, ad_error *error)
{
    *lines = (flow_lines){.input = input};
    if (!encoding)
        return true;
    lines->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)lines->converter == -1)
        return errno == EINVAL ? ad_fail(error, "no encoding is called %s (see iconv -l)", encoding)
                               : ad_no_memory(error);
    lines->encoding = encoding;
    lines->raw = malloc(CHUNK);
    return lines->raw || ad_no_memory(error);
}

void flow_lines_close(flow_lines *lines)
{
    if (lines->encoding)
        iconv_close(lines->converter);
    free(lines->raw);
    free(lines->text);
}

void flow_lines_rewind(flow_lines *lines)
{
    lines->next = lines->number = 0;
}

static int64_t line_at(const flow_lines *lines, const char *place)
{
    int64_t number = lines->number + 1;
    for (const char *at = lines->text + lines->next; at < place; at++)
        number += *at == '\n';
    return number;
}

/* Appends converted text at `out`, and returns its length or -1. */
static int64_t read_converted(flow_lines *lines, char *out, ad_error *error)
{
    int64_t count = flow_bytes_read(lines->input, lines->raw + lines->raw_length,
                                    CHUNK - (int64_t)lines->raw_length, error);
    if (count < 0)
        return -1;
    lines->ended = count == 0;
    lines->raw_length += (size_t)count;
    char *from = lines->raw, *to = out;
    size_t room = EXPANSION * CHUNK;
    /* The last call releases a letter that was held back in case an accent followed. */
    bool flushes = lines->ended && !lines->raw_length;
    if (iconv(lines->converter, flushes ? NULL : &from, &lines->raw_length, &to, &room) ==
            (size_t)-1 &&
        (errno == EILSEQ || lines->ended)) {
        ad_fail_as(error, AD_ERROR_DATA, "line %" PRId64 ": the text is not %s", line_at(lines, to),
                   lines->encoding);
        return -1;
    }
    memmove(lines->raw, from, lines->raw_length);
    return to - out;
}

/* Turns CRLF and CR into LF, and returns the new length. */
static int64_t unify_line_ends(flow_lines *lines, char *text, int64_t length)
{
    if (!lines->after_return && !memchr(text, '\r', (size_t)length))
        return length;
    int64_t kept = 0;
    bool after_return = lines->after_return;
    for (int64_t i = 0; i < length; i++) {
        char c = text[i];
        text[kept] = c == '\r' ? '\n' : c;
        kept += !(after_return && c == '\n');
        after_return = c == '\r';
    }
    lines->after_return = after_return;
    return kept;
}

static bool refill(flow_lines *lines, ad_error *error)
{
    if (lines->forgets && lines->next) {
        lines->length -= lines->next;
        memmove(lines->text, lines->text + lines->next, (size_t)lines->length);
        lines->next = 0;
    }
    if (!flow_grow(&lines->text, &lines->capacity,
                   lines->length + (lines->encoding ? EXPANSION * CHUNK : CHUNK), 1))
        return ad_no_memory(error);
    char *fresh = lines->text + lines->length;
    int64_t count = lines->encoding ? read_converted(lines, fresh, error)
                                    : flow_bytes_read(lines->input, fresh, CHUNK, error);
    if (count < 0)
        return false;
    lines->ended |= !lines->encoding && count == 0;
    count = unify_line_ends(lines, fresh, count);
    const char *nul = memchr(fresh, '\0', (size_t)count);
    if (nul)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "line %" PRId64
                          ": a NUL byte, so this is no table, .npy or IDX file; if it "
                          "is UTF-16 text, set the option \"encoding\" to UTF-16",
                          line_at(lines, nul));
    lines->length += count;
    return true;
}

bool flow_lines_next(flow_lines *lines, flow_span *line, ad_error *error)
{
    const char *end = NULL;
    int64_t searched = 0;
    while (!end) {
        int64_t unread = lines->length - lines->next;
        if (unread > searched)
            end = memchr(lines->text + lines->next + searched, '\n', (size_t)(unread - searched));
        searched = unread;
        if (end || lines->ended)
            break;
        if (searched > FLOW_MAX_ROW_BYTES)
            return ad_fail_as(error, AD_ERROR_DATA,
                              "line %" PRId64 " is longer than the limit of %d bytes",
                              lines->number + 1, FLOW_MAX_ROW_BYTES);
        if (!refill(lines, error))
            return false;
    }
    *line = (flow_span){0};
    if (!searched)
        return true;
    line->at = lines->text + lines->next;
    line->length = end ? (size_t)(end - line->at) : (size_t)searched;
    lines->next += (int64_t)line->length + (end != NULL);
    lines->number++;
    if (line->length && *line->at == '\xef')
        flow_text_skip(line, "\ufeff"); /* on any line, since files get concatenated */
    return true;
}
