#include "ad/error.h"
#include "nn/descriptor.h"
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <tapeflow/nn/file.h>
#include <zlib.h>

/* ---- Where a path leads ---- */

typedef struct {
    char folder[PATH_MAX], name[NAME_MAX + 1];
    bool is_descriptor; /* a link such as /dev/fd/1, which stands for a file that is open */
} place;

static bool fail_with(int cause)
{
    errno = cause;
    return false;
}

/* Follows links, even to a file that does not exist yet, so that they stay when it is written. */
static bool find_place(const char *path, place *found)
{
    enum { MOST_LINKS = 40 };
    char next[2 * PATH_MAX], target[PATH_MAX];
    *found = (place){0};
    if (!*path || strlen(path) >= PATH_MAX)
        return fail_with(*path ? ENAMETOOLONG : ENOENT);
    memcpy(next, path, strlen(path) + 1);
    for (int links = 0; links < MOST_LINKS; links++) {
        const char *slash = strrchr(next, '/'), *name = slash ? slash + 1 : next;
        if (!*name || strlen(name) > NAME_MAX)
            return fail_with(*name ? ENAMETOOLONG : EISDIR);
        memcpy(found->name, name, strlen(name) + 1);
        ssize_t length = readlink(next, target, sizeof target - 1);
        if (!realpath(dirname(next), found->folder))
            return false;
        struct statfs system;
        found->is_descriptor =
            length > 0 && statfs(found->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
        if (length <= 0 || found->is_descriptor)
            return true;
        target[length] = '\0';
        snprintf(next, sizeof next, "%s/%s", *target == '/' ? "" : found->folder, target);
    }
    return fail_with(ELOOP);
}

static bool is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

/* Like stat(), where "-" is the descriptor `standard`. */
static bool find_status(const char *path, int standard, struct stat *status)
{
    return path && (is_standard(path) ? fstat(standard, status) : stat(path, status)) == 0;
}

static bool leads_to(const char *path, int standard, const struct stat *file)
{
    struct stat status;
    return find_status(path, standard, &status) && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* The descriptor of this process that the path stands for, or -1. */
static int own_descriptor(const char *path)
{
    if (is_standard(path))
        return fileno(stdout);
    place at;
    struct stat status;
    int number = find_place(path, &at) && at.is_descriptor ? (int)strtol(at.name, NULL, 10) : -1;
    return number >= 0 && stat(path, &status) == 0 && leads_to("-", number, &status) ? number : -1;
}

bool nn_file_is_direct(const char *path)
{
    place at;
    struct stat status;
    return is_standard(path) || (find_place(path, &at) && at.is_descriptor) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool nn_file_same(const char *first, const char *second)
{
    if (!first || !second)
        return false;
    struct stat status;
    if (find_status(first, STDOUT_FILENO, &status))
        return leads_to(second, STDOUT_FILENO, &status);
    place a, b;
    return find_place(first, &a) && find_place(second, &b) && strcmp(a.folder, b.folder) == 0 &&
           strcmp(a.name, b.name) == 0;
}

/* ---- Writing ---- */

struct nn_file {
    FILE *stream;
    int descriptor;
    int folder;  /* or -1, if the file is written directly */
    int failure; /* the errno of a write that failed */
    char path[PATH_MAX];
    place at;
    char draft[64]; /* the name that the bytes have until they are committed, if any */
};

static bool cannot_write(const char *path, ad_error *error)
{
    return ad_fail_as(error, AD_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
}

/* Unlike an ordinary stream's, this goes on after a signal. */
static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    nn_file *file = cookie;
    if (file->folder < 0)
        fflush(stdout); /* it may be the same file, and what was printed came first */
    size_t done = 0;
    while (done < size && !file->failure) {
        ssize_t count = TEMP_FAILURE_RETRY(write(file->descriptor, bytes + done, size - done));
        if (count > 0)
            done += (size_t)count;
        else
            file->failure = count ? errno : EIO;
    }
    errno = file->failure;
    return (ssize_t)done;
}

/* What is written directly may follow bytes that are not ours. */
static int seek(void *cookie, off64_t *offset, int whence)
{
    const nn_file *file = cookie;
    errno = ESPIPE;
    bool allowed = file->folder >= 0 || !file->at.is_descriptor;
    *offset = allowed ? lseek(file->descriptor, *offset, whence) : -1;
    return *offset < 0 ? -1 : 0;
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
        if (result >= 0 || (errno != EEXIST && errno != EINTR))
            return result;
    }
}

/* Only root can give a file away. A group that takes the old one's place gains no rights. */
static void copy_access(int draft, const char *path, const struct stat *old)
{
    static const char acl_name[] = "system.posix_acl_access";
    bool same_group =
        fchown(draft, old->st_uid, old->st_gid) == 0 || fchown(draft, (uid_t)-1, old->st_gid) == 0;
    char acl[4096];
    ssize_t length = getxattr(path, acl_name, acl, sizeof acl);
    if (length > 0)
        fsetxattr(draft, acl_name, acl, (size_t)length, 0);
    fchmod(draft, old->st_mode & (same_group ? 0777 : 0707 | (old->st_mode & 07) << 3));
}

static int open_draft(nn_file *file)
{
    struct stat old;
    bool replaces = stat(file->path, &old) == 0;
    errno = EISDIR;
    if (replaces && (S_ISDIR(old.st_mode) || access(file->path, W_OK) != 0))
        return -1;
    file->folder = nn_open(file->at.folder, O_RDONLY | O_DIRECTORY);
    if (file->folder < 0)
        return -1;
    /* A file with no name vanishes with a killed process. NFS and others do not offer one. */
    int draft = access("/proc/self/fd", X_OK) == 0
                    ? openat(file->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
                    : -1;
    if (draft < 0)
        draft = name_draft(file, -1);
    if (draft >= 0 && replaces)
        copy_access(draft, file->path, &old);
    return draft;
}

static int open_descriptor(nn_file *file, const char *path)
{
    int own = own_descriptor(path);
    file->at.is_descriptor = own >= 0;
    if (own >= 0) /* a copy shares its position, which opening it anew would not */
        return fcntl(own, F_DUPFD_CLOEXEC, 0);
    if (is_standard(path) || !find_place(path, &file->at))
        return -1;
    return nn_file_is_direct(path) ? nn_open(path, O_WRONLY | O_APPEND) : open_draft(file);
}

nn_file *nn_file_open(const char *path, ad_error *error)
{
    const char *shown = is_standard(path) ? "standard output" : path;
    errno = ENAMETOOLONG;
    nn_file *file = strlen(shown) < PATH_MAX ? calloc(1, sizeof *file) : NULL;
    if (file) {
        file->folder = -1;
        memcpy(file->path, shown, strlen(shown) + 1);
        file->descriptor = open_descriptor(file, path);
    }
    if (file && file->descriptor >= 0)
        file->stream = fopencookie(file, "w", (cookie_io_functions_t){NULL, write_all, seek});
    if (file && file->stream)
        return file;
    cannot_write(shown, error);
    nn_file_discard(file);
    return NULL;
}

FILE *nn_file_stream(nn_file *file)
{
    return file ? file->stream : NULL;
}

static bool rename_draft(nn_file *file)
{
    if (TEMP_FAILURE_RETRY(fsync(file->descriptor)) != 0 ||
        (!file->draft[0] && name_draft(file, file->descriptor) < 0) ||
        TEMP_FAILURE_RETRY(renameat(file->folder, file->draft, file->folder, file->at.name)) != 0)
        return false;
    file->draft[0] = '\0';
    fsync(file->folder); /* the file is whole under either name, so a failure loses nothing */
    return true;
}

bool nn_file_commit(nn_file *file, ad_error *error)
{
    if (!ad_given(file, "file", error))
        return false;
    fflush(file->stream);
    errno = file->failure;
    bool ok = (!file->failure && (file->folder < 0 || rename_draft(file))) ||
              cannot_write(file->path, error);
    nn_file_discard(file);
    return ok;
}

void nn_file_discard(nn_file *file)
{
    if (!file)
        return;
    if (file->stream)
        fclose(file->stream);
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->draft[0])
        unlinkat(file->folder, file->draft, 0);
    if (file->folder >= 0)
        close(file->folder);
    free(file);
}

/* ---- Before the work ---- */

bool nn_file_check(const char *path, const char *const *inputs, int input_count, ad_error *error)
{
    if (is_standard(path))
        return true;
    struct stat output;
    for (int i = 0; i < input_count && stat(path, &output) == 0 && S_ISREG(output.st_mode); i++)
        if (leads_to(inputs[i], STDIN_FILENO, &output))
            return ad_fail(error, "%s is also an input, which it would overwrite", path);
    int own = own_descriptor(path);
    if (own >= 0)
        return (fcntl(own, F_GETFL) & O_ACCMODE) != O_RDONLY ||
               ad_fail_as(error, AD_ERROR_FILE, "cannot write %s: it is open for reading only",
                          path);
    if (nn_file_is_direct(path)) /* opening a pipe would wait for its reader, and closing end it */
        return access(path, W_OK) == 0 || cannot_write(path, error);
    nn_file *probe = nn_file_open(path, error);
    if (!probe)
        return false;
    bool has_room = write_all(probe, "", 1) == 1 || cannot_write(path, error);
    nn_file_discard(probe);
    return has_room;
}

/* The lock is on one byte of the folder, which the name picks: the file may not exist yet, and is
 * replaced when written. A folder takes only shared locks, so this takes one and looks for another.
 */
bool nn_file_claim(const char *path, ad_error *error)
{
    place at;
    if (nn_file_is_direct(path))
        return true;
    int folder = find_place(path, &at) ? nn_open(at.folder, O_RDONLY | O_DIRECTORY) : -1;
    if (folder < 0)
        return cannot_write(path, error);
    struct flock own = {.l_type = F_RDLCK,
                        .l_start = (off_t)crc32_z(0, (const Bytef *)at.name, strlen(at.name)),
                        .l_len = 1};
    struct flock other = own;
    other.l_type = F_WRLCK;
    if (fcntl(folder, F_OFD_SETLK, &own) != 0 || fcntl(folder, F_OFD_GETLK, &other) != 0 ||
        other.l_type == F_UNLCK)
        return true;
    close(folder);
    return ad_fail_as(error, AD_ERROR_FILE, "another run is writing %s", path);
}
