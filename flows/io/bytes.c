#include "flows/io/bytes.h"
#include "flows/table/grow.h"
#include "nn/descriptor.h"

enum { CHUNK = 1 << 16, GZIP_ONLY = 16 + MAX_WBITS };

static int64_t read_plain(flow_bytes *input, void *bytes, int64_t size, ad_error *error)
{
    int64_t count = input->ended ? 0 : nn_read(input->descriptor, bytes, (size_t)size);
    input->ended = count < size; /* a terminal would wait for more */
    if (count < 0)
        ad_fail_as(error, AD_ERROR_FILE, "%s", strerror(errno));
    return count;
}

/* zlib's own gzread() passes over whatever follows a member without being one. */
static int64_t read_gzip(flow_bytes *input, unsigned char *bytes, int64_t size, ad_error *error)
{
    z_stream *gzip = &input->gzip;
    int status = Z_OK;
    for (gzip->next_out = bytes; status == Z_OK && gzip->next_out < bytes + size;) {
        if (!gzip->avail_in) {
            int64_t count = read_plain(input, input->packed, CHUNK, error);
            if (count < 0)
                return -1;
            gzip->next_in = input->packed;
            gzip->avail_in = (uInt)count;
        }
        bool is_between_members = gzip->total_in == 0;
        if (is_between_members && !gzip->avail_in)
            break;
        if (is_between_members && !*gzip->next_in) { /* zeros are padding */
            gzip->next_in++;
            gzip->avail_in--;
            continue;
        }
        if (is_between_members && *gzip->next_in != 0x1f) {
            ad_fail_as(error, AD_ERROR_DATA,
                       "the gzip data is followed by bytes that are not gzip, such as rows "
                       "that were appended without compressing them");
            return -1;
        }
        int64_t room = bytes + size - gzip->next_out;
        gzip->avail_out = room < INT32_MAX ? (uInt)room : INT32_MAX;
        status = inflate(gzip, Z_NO_FLUSH);
        status = status == Z_STREAM_END ? inflateReset(gzip) : status;
    }
    if (status == Z_OK)
        return gzip->next_out - bytes;
    if (status == Z_MEM_ERROR)
        ad_no_memory(error);
    else
        ad_fail_as(error, AD_ERROR_DATA, "the gzip data is %s",
                   status == Z_BUF_ERROR ? "cut short" : "damaged");
    return -1;
}

bool flow_bytes_open(flow_bytes *input, const char *path, ad_error *error)
{
    *input = (flow_bytes){strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : nn_open(path, O_RDONLY)};
    if (input->descriptor < 0)
        return ad_fail_as(error, AD_ERROR_FILE, "%s", strerror(errno));
    input->magic_length = read_plain(input, input->magic, FLOW_MAGIC_SIZE, error);
    if (memcmp(input->magic, "\x1f\x8b", 2) != 0 || input->magic_length < 0)
        return input->magic_length >= 0;
    input->packed = malloc(CHUNK);
    if (!input->packed || inflateInit2(&input->gzip, GZIP_ONLY) != Z_OK)
        return ad_no_memory(error);
    input->gzip.next_in = memcpy(input->packed, input->magic, FLOW_MAGIC_SIZE);
    input->gzip.avail_in = (uInt)input->magic_length;
    memset(input->magic, 0, FLOW_MAGIC_SIZE);
    input->magic_length = read_gzip(input, input->magic, FLOW_MAGIC_SIZE, error);
    return input->magic_length >= 0;
}

void flow_bytes_close(flow_bytes *input)
{
    if (input->descriptor >= 0)
        close(input->descriptor);
    inflateEnd(&input->gzip);
    free(input->packed);
}

int64_t flow_bytes_read(flow_bytes *input, void *bytes, int64_t size, ad_error *error)
{
    unsigned char *to = bytes;
    int64_t done = 0;
    for (; done < size && input->magic_read < input->magic_length; done++)
        to[done] = input->magic[input->magic_read++];
    if (done == size)
        return done;
    int64_t count = input->packed ? read_gzip(input, to + done, size - done, error)
                                  : read_plain(input, to + done, size - done, error);
    return count < 0 ? -1 : done + count;
}

bool flow_bytes_need(flow_bytes *input, void *bytes, int64_t size, const char *what,
                     ad_error *error)
{
    int64_t done = flow_bytes_read(input, bytes, size, error);
    if (done >= 0 && done < size)
        ad_fail_as(error, AD_ERROR_DATA, "the file is cut short: it ends inside %s", what);
    return done == size;
}
