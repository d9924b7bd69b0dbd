#include "flows/data/input.h"
#include "flows/data/grow.h"
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool flow_input_open(flow_input *input, const char *path, ad_error *error)
{
    *input = (flow_input){0};
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return ad_fail(error, "%s", strerror(errno));
    input->file = gzdopen(descriptor, "rb");
    if (!input->file) {
        close(descriptor);
        return flow_no_memory(error);
    }
    gzbuffer(input->file, 1 << 16);
    input->magic_length = flow_input_read(input, input->magic, FLOW_MAGIC_SIZE, error);
    return input->magic_length >= 0;
}

void flow_input_close(flow_input *input)
{
    if (input->file)
        gzclose(input->file);
}

int64_t flow_input_read(flow_input *input, void *bytes, int64_t size, ad_error *error)
{
    int64_t done = 0;
    for (; done < size && input->magic_read < input->magic_length; done++)
        ((unsigned char *)bytes)[done] = input->magic[input->magic_read++];
    done += (int64_t)gzfread((char *)bytes + done, 1, (size_t)(size - done), input->file);
    int status;
    gzerror(input->file, &status); /* the only sign of a file that was cut short */
    if (status == Z_OK)
        return done;
    if (status == Z_MEM_ERROR)
        flow_no_memory(error);
    else if (status == Z_ERRNO)
        ad_fail(error, "%s", strerror(errno));
    else
        ad_fail(error, "the gzip data is %s", status == Z_BUF_ERROR ? "cut short" : "damaged");
    return -1;
}

bool flow_input_need(flow_input *input, void *bytes, int64_t size, const char *what,
                     ad_error *error)
{
    int64_t done = flow_input_read(input, bytes, size, error);
    if (done >= 0 && done < size)
        ad_fail(error, "the file is cut short: it ends inside %s", what);
    return done == size;
}
