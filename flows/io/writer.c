#include "flows/io/writer.h"
#include "ad/support.h"
#include "flows/io/csv_text.h"
#include "flows/io/formats.h"
#include "flows/table/text.h"
#include <errno.h>
#include <inttypes.h>

#include <tapeflow/nn/file.h>
#include <zlib.h>

enum { BUFFER_SIZE = 1 << 16, CELLS_PER_SHARE = 1 << 12 };

struct flow_writer {
    flow_writer_options options;
    flow_row_format format;
    flow_filling filling;
    char *path;
    nn_file *file;
    z_stream gzip;
    bool is_gzip, is_npy;
    int failure; /* the errno of the first write that failed */
    int64_t written;
    int threads;
    flow_csv_text *shares; /* one for each thread */
    size_t used;
    _Alignas(double) char buffer[BUFFER_SIZE];
};

/* ---- Bytes ---- */

static void put_bytes(flow_writer *writer, const void *bytes, size_t count)
{
    if (fwrite(bytes, 1, count, nn_file_stream(writer->file)) != count && !writer->failure)
        writer->failure = errno ? errno : EIO;
}

static void flush(flow_writer *writer, bool is_last)
{
    z_stream *gzip = &writer->gzip;
    gzip->next_in = (Bytef *)writer->buffer;
    gzip->avail_in = (uInt)writer->used;
    for (gzip->avail_out = 0; writer->is_gzip && !gzip->avail_out;) {
        Bytef packed[1 << 14];
        gzip->next_out = packed;
        gzip->avail_out = sizeof packed;
        deflate(gzip, is_last ? Z_FINISH : Z_NO_FLUSH);
        put_bytes(writer, packed, sizeof packed - gzip->avail_out);
    }
    if (!writer->is_gzip)
        put_bytes(writer, writer->buffer, writer->used);
    writer->used = 0;
}

/* Where the next `size` bytes go. The caller adds those it uses to `used`. */
static char *room_for(flow_writer *writer, size_t size)
{
    if (writer->used + size > BUFFER_SIZE)
        flush(writer, false);
    return writer->buffer + writer->used;
}

static bool report(const flow_writer *writer, ad_error *error)
{
    return !writer->failure || ad_fail_as(error, AD_ERROR_FILE, "cannot write %s: %s", writer->path,
                                          strerror(writer->failure));
}

/* ---- CSV. Printing numbers is slow, so threads each print a share of the rows. ---- */

static void put_share(flow_writer *writer, flow_csv_text *share)
{
    if (share->out_of_memory)
        writer->failure = ENOMEM;
    for (int64_t done = 0, size; !writer->failure && done < share->length; done += size) {
        size = share->length - done < BUFFER_SIZE ? share->length - done : BUFFER_SIZE;
        memcpy(room_for(writer, (size_t)size), share->bytes + done, (size_t)size);
        writer->used += (size_t)size;
    }
    share->length = 0;
}

static void start_csv(flow_writer *writer)
{
    if (writer->filling.table)
        flow_csv_put_filled_header(writer->shares, &writer->options, &writer->format,
                                   &writer->filling);
    else
        flow_csv_put_header(writer->shares, &writer->options, &writer->format);
    put_share(writer, writer->shares);
}

typedef struct {
    const flow_writer *writer;
    const double *values;
    int64_t first_row;
} printing;

static void print_share(int64_t first, int64_t end, int thread, void *context)
{
    const printing *job = context;
    const flow_writer *writer = job->writer;
    flow_csv_text share = writer->shares[thread]; /* a copy, as the shares share cache lines */
    for (int64_t row = first; row < end; row++) {
        const double *values = job->values + row * writer->format.length;
        if (writer->filling.table)
            flow_csv_put_filled_row(&share, &writer->options, &writer->format, &writer->filling,
                                    values, job->first_row + row);
        else
            flow_csv_put_row(&share, &writer->options, &writer->format, values,
                             job->first_row + row);
    }
    writer->shares[thread] = share;
}

static void put_rows(flow_writer *writer, const double *values, int64_t count)
{
    int64_t length = writer->format.length, rows_per_share = CELLS_PER_SHARE / length + 1;
    for (int64_t done = 0, rows; !writer->failure && done < count; done += rows) {
        int64_t shares = (count - done - 1) / rows_per_share + 1;
        int threads = shares < writer->threads ? (int)shares : writer->threads;
        rows = shares > threads ? threads * rows_per_share : count - done;
        ad_parallel(threads, rows, print_share,
                    &(printing){writer, values + done * length, writer->written + done});
        for (int i = 0; i < threads; i++)
            put_share(writer, &writer->shares[i]);
    }
}

/* ---- .npy ---- */

static void start_npy(flow_writer *writer)
{
    const flow_writer_options *options = &writer->options;
    if (writer->filling.table) {
        writer->format.item = AD_SHAPE(writer->filling.count);
        if (writer->filling.table->element != FLOW_FLOAT32)
            writer->format.element = FLOW_FLOAT64;
    }
    ad_shape shape = ad_shape_batch(options->rows, writer->format.item);
    flow_npy_header(writer->format.element,
                    options->frames ? ad_shape_batch(options->frames, shape) : shape,
                    writer->buffer);
    writer->used = FLOW_NPY_HEADER_SIZE;
}

/* Element `i` of the row that is `row` after those written, whose decoded values these are. */
static double element_at(const flow_writer *writer, const double *values, int64_t row, int64_t i)
{
    if (!writer->filling.table)
        return values[i];
    const flow_filled_column *column = &writer->filling.columns[i];
    int64_t each = writer->options.rows_per_given ? writer->options.rows_per_given : 1;
    int64_t stored = flow_stored_row(writer->filling.table, (writer->written + row) / each);
    return flow_is_drawn(column, stored) ? values[column->place]
                                         : flow_stored_cell(column->own, stored);
}

static void put_elements(flow_writer *writer, const double *values, int64_t count)
{
    size_t size = flow_element_size(writer->format.element);
    int64_t stored = ad_shape_size(writer->format.item);
    for (int64_t row = 0; row < count; row++)
        for (int64_t i = 0; i < stored; i++, writer->used += size) {
            double value = element_at(writer, values + row * writer->format.length, row, i);
            char *at = room_for(writer, size);
            if (writer->format.element == FLOW_UINT8)
                *(uint8_t *)at = (uint8_t)fmin(fmax(value, 0), UINT8_MAX);
            else
                ad_store(writer->format.element == FLOW_FLOAT64 ? AD_F64 : AD_F32, at, 0, value);
        }
}

static void put_frames(flow_writer *writer, const double *values, int64_t count)
{
    int64_t row_size =
        ad_shape_size(writer->format.item) * (int64_t)flow_element_size(writer->format.element);
    for (int64_t frame = 0; frame < writer->options.frames; frame++) {
        flush(writer, false);
        off_t place =
            FLOW_NPY_HEADER_SIZE + (frame * writer->options.rows + writer->written) * row_size;
        if (count < writer->options.rows &&
            fseeko(nn_file_stream(writer->file), place, SEEK_SET) != 0)
            writer->failure = errno;
        put_elements(writer, values + frame * count * writer->format.length, count);
    }
}

/* ---- Writers ---- */

static bool ends_with(const char *path, const char *ending)
{
    size_t length = strlen(path), size = strlen(ending);
    return length >= size &&
           flow_text_among(flow_span_of(path + length - size), (const char *const[]){ending, NULL});
}

static const char *listed_name(const void *names, int place)
{
    return ((const char *const *)names)[place];
}

static bool start(flow_writer *writer, const char *path, ad_error *error)
{
    const flow_writer_options *options = &writer->options;
    const char *name = !path ? "" : strrchr(path, '/') ? strrchr(path, '/') : path;
    writer->is_gzip = ends_with(name, ".csv.gz");
    writer->is_npy = ends_with(name, ".npy");

    if (writer->format.length < 1 || options->rows < 0 ||
        (options->kept && options->kept->rows != options->rows))
        return ad_fail(error,
                       "a writer needs columns, and as many rows as the table it copies from");
    if (!writer->is_npy && options->frames)
        return ad_fail(error, "%s: a trajectory needs a file that ends in .npy", writer->path);
    if (options->frames && writer->format.item.rank + 2 > AD_MAX_RANK)
        return ad_fail(error, "%s: a trajectory of these arrays would have over %d axes",
                       writer->path, AD_MAX_RANK);
    if (!writer->is_npy && !writer->is_gzip && !ends_with(name, ".csv") && strchr(name, '.'))
        return ad_fail(error, "%s: a table needs a file that ends in .csv, .csv.gz or .npy",
                       writer->path);
    if (writer->is_npy && options->kept)
        return ad_fail(error, "%s: the option \"keep\" needs CSV, as a .npy holds only numbers",
                       writer->path);
    if (writer->is_npy && writer->format.letter_count)
        return ad_fail(error, "%s: sequences need CSV, as a .npy holds only numbers", writer->path);
    if (options->filled && !flow_filling_plan(&writer->filling, options, &writer->format, error))
        return false;
    if (options->filled && writer->is_npy && !flow_filling_is_numbers(&writer->filling))
        return ad_fail(error, "%s: only CSV can hold the cells of %s as they are", writer->path,
                       options->filled->name);
    writer->file = nn_file_open(path, error);
    if (!writer->file)
        return false;
    if (writer->is_gzip && deflateInit2(&writer->gzip, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8,
                                        Z_DEFAULT_STRATEGY) != Z_OK)
        return ad_no_memory(error);
    (writer->is_npy ? start_npy : start_csv)(writer);
    return true;
}

flow_writer *flow_writer_start(const char *path, const flow_writer_options *options,
                               const flow_row_format *format, ad_error *error)
{
    flow_writer *writer = calloc(1, sizeof *writer);
    if (writer) {
        writer->options = options ? *options : (flow_writer_options){0};
        int count = writer->options.names.count; /* one name makes a vector */
        writer->format = format ? *format
                                : (flow_row_format){count,
                                                    {count > 1, {count}},
                                                    FLOW_FLOAT64,
                                                    writer->options.names.items,
                                                    listed_name};
        writer->path = strdup(path && strcmp(path, "-") != 0 ? path : "standard output");
        writer->threads = ad_default_threads();
        writer->shares = calloc((size_t)writer->threads, sizeof *writer->shares);
    }
    if (!writer || !writer->path || !writer->shares)
        ad_no_memory(error);
    else if (start(writer, path, error))
        return writer;
    flow_writer_discard(writer);
    return NULL;
}

bool flow_writer_write(flow_writer *writer, const double *values, int64_t count, ad_error *error)
{
    if (!ad_given(writer, "writer", error) || (count && !ad_given(values, "values", error)))
        return false;
    if (count > writer->options.rows - writer->written)
        return ad_fail(error, "%s: more than its %" PRId64 " rows were written", writer->path,
                       writer->options.rows);
    if (writer->options.frames)
        put_frames(writer, values, count);
    else if (writer->is_npy)
        put_elements(writer, values, count);
    else
        put_rows(writer, values, count);
    writer->written += count;
    return report(writer, error);
}

bool flow_writer_commit(flow_writer *writer, ad_error *error)
{
    if (!ad_given(writer, "writer", error))
        return false;
    flush(writer, true);
    bool ok = report(writer, error) &&
              (writer->written == writer->options.rows ||
               ad_fail(error, "%s: only %" PRId64 " of its %" PRId64 " rows were written",
                       writer->path, writer->written, writer->options.rows));
    if (ok) {
        ok = nn_file_commit(writer->file, error);
        writer->file = NULL;
    }
    flow_writer_discard(writer);
    return ok;
}

void flow_writer_discard(flow_writer *writer)
{
    if (!writer)
        return;
    deflateEnd(&writer->gzip);
    nn_file_discard(writer->file);
    for (int i = 0; writer->shares && i < writer->threads; i++)
        free(writer->shares[i].bytes);
    free(writer->shares);
    free(writer->filling.columns);
    free(writer->path);
    free(writer);
}
