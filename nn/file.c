#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tapeflow/nn/file.h>
#include <unistd.h>

struct nn_file {
    FILE *stream;
    int folder; /* or -1, if the stream is written directly */
    char path[PATH_MAX];
    char name[NAME_MAX + 1];
    char draft[64]; /* the name that the bytes have until they are committed, if any */
};

static bool is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

static bool is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static bool cannot_write(const char *path, ad_error *error)
{
    return ad_fail(error, "cannot write %s: %s", path, strerror(errno));
}

/* Gives the draft a name that is free: links `unnamed` to it, or if that is -1, creates it. */
static int name_draft(nn_file *file, int unnamed)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", unnamed);
    for (int attempt = 0;; attempt++) {
        snprintf(file->draft, sizeof file->draft, ".tapeflow-%d-%d.part", (int)getpid(), attempt);
        int result =
            unnamed >= 0
                ? linkat(AT_FDCWD, link, file->folder, file->draft, AT_SYMLINK_FOLLOW)
                : openat(file->folder, file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (result < 0)
            file->draft[0] = '\0';
        if (result >= 0 || errno != EEXIST)
            return result;
    }
}

/* Follows links, so that the file behind one is replaced and the link stays. */
static bool open_folder(nn_file *file)
{
    char target[PATH_MAX];
    if (!realpath(file->path, target)) {
        if (errno != ENOENT || !file->path[0])
            return false;
        memcpy(target, file->path, sizeof target);
    }
    const char *slash = strrchr(target, '/');
    const char *name = slash ? slash + 1 : target;
    errno = *name ? ENAMETOOLONG : EISDIR;
    if (!*name || strlen(name) > NAME_MAX)
        return false;
    memcpy(file->name, name, strlen(name) + 1);
    file->folder = open(dirname(target), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file->folder >= 0;
}

static FILE *open_draft(nn_file *file)
{
    struct stat old;
    bool replaces = stat(file->path, &old) == 0;
    errno = EISDIR;
    if (replaces && (S_ISDIR(old.st_mode) || access(file->path, W_OK) != 0))
        return NULL;
    if (!open_folder(file))
        return NULL;
    /* A file with no name vanishes with a killed process. NFS and others do not offer one. */
    int draft = access("/proc/self/fd", X_OK) == 0
                    ? openat(file->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
                    : -1;
    if (draft < 0)
        draft = name_draft(file, -1);
    if (draft < 0)
        return NULL;
    if (replaces)
        fchmod(draft, old.st_mode & 0777);
    FILE *stream = fdopen(draft, "wb");
    if (!stream)
        close(draft);
    return stream;
}

nn_file *nn_file_open(const char *path, ad_error *error)
{
    const char *shown = is_standard(path) ? "standard output" : path;
    errno = ENAMETOOLONG;
    nn_file *file = strlen(shown) < PATH_MAX ? calloc(1, sizeof *file) : NULL;
    if (!file) {
        cannot_write(shown, error);
        return NULL;
    }
    file->folder = -1;
    memcpy(file->path, shown, strlen(shown) + 1);
    if (is_standard(path))
        file->stream = stdout;
    else
        file->stream = is_special(path) ? fopen(path, "wbe") : open_draft(file);
    if (file->stream)
        return file;
    cannot_write(shown, error);
    nn_file_discard(file);
    return NULL;
}

FILE *nn_file_stream(nn_file *file)
{
    return file->stream;
}

static bool rename_draft(nn_file *file)
{
    int draft = fileno(file->stream);
    if (fsync(draft) != 0 || (!file->draft[0] && name_draft(file, draft) < 0) ||
        renameat(file->folder, file->draft, file->folder, file->name) != 0)
        return false;
    file->draft[0] = '\0';
    fsync(file->folder); /* the file is whole under either name, so a failure loses nothing */
    return true;
}

bool nn_file_commit(nn_file *file, ad_error *error)
{
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream) &&
              (file->folder < 0 || rename_draft(file));
    if (!ok)
        cannot_write(file->path, error);
    nn_file_discard(file);
    return ok;
}

void nn_file_discard(nn_file *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->draft[0])
        unlinkat(file->folder, file->draft, 0);
    if (file->folder >= 0)
        close(file->folder);
    free(file);
}

static bool is_input(const struct stat *output, const char *input)
{
    struct stat status;
    return input &&
           (is_standard(input) ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
           status.st_dev == output->st_dev && status.st_ino == output->st_ino;
}

bool nn_file_check(const char *path, const char *const *inputs, int input_count, ad_error *error)
{
    if (is_standard(path))
        return true;
    if (is_special(path)) /* opening a pipe would wait for its reader, and closing end it */
        return access(path, W_OK) == 0 || cannot_write(path, error);
    struct stat output;
    for (int i = 0; i < input_count && stat(path, &output) == 0; i++)
        if (is_input(&output, inputs[i]))
            return ad_fail(error, "%s is also an input, which it would overwrite", path);
    nn_file *probe = nn_file_open(path, error);
    if (!probe)
        return false;
    bool has_room = fputc(0, probe->stream) != EOF && fflush(probe->stream) == 0;
    if (!has_room)
        cannot_write(path, error);
    nn_file_discard(probe);
    return has_room;
}
