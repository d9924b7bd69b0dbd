/* Opening and reading that go on after a signal, which the C library's streams do not. */
#ifndef NN_DESCRIPTOR_H
#define NN_DESCRIPTOR_H

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A descriptor, or -1 with errno set. */
static inline int nn_open(const char *path, int flags)
{
    return (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC));
}

/* How many bytes were read, which is less than `size` only at the end, or -1 with errno set. */
static inline ssize_t nn_read(int descriptor, void *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t count = 1; count && done < size; done += (size_t)count) {
        count = TEMP_FAILURE_RETRY(read(descriptor, (char *)bytes + done, size - done));
        if (count < 0)
            return -1;
    }
    return (ssize_t)done;
}

#endif
