/* A folder of pictures as a table. */
#include "tools/pictures/decode.h"
#include "tools/pictures/pictures.h"
#include <errno.h>
#include <fts.h>
#include <stdlib.h>

/* Larger pictures would take weeks to learn, so they need a --size that says so. */
enum { MOST_PIXELS_UNASKED = 256 * 256, FEWEST_ACROSS = 5 };

typedef struct {
    char **paths;
    char **labels; /* NULL for a picture that is in no subfolder */
    int64_t count;
} listing;

static void *checked(void *memory)
{
    if (!memory)
        command_fail("out of memory");
    return memory;
}

static void add_picture(listing *files, const FTSENT *file)
{
    if (!(files->count & (files->count - 1))) {
        size_t room = 2 * (size_t)files->count + 1;
        files->paths = checked(reallocarray(files->paths, room, sizeof(char *)));
        files->labels = checked(reallocarray(files->labels, room, sizeof(char *)));
    }
    const FTSENT *subfolder = file;
    while (subfolder->fts_level > 1)
        subfolder = subfolder->fts_parent;
    files->paths[files->count] = checked(strdup(file->fts_path));
    files->labels[files->count++] = subfolder == file ? NULL : checked(strdup(subfolder->fts_name));
}

static bool is_named_as_picture(const char *name)
{
    static const char *const endings[] = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
    const char *dot = strrchr(name, '.');
    for (int i = 0; dot && i < COUNT(endings); i++)
        if (strcasecmp(dot, endings[i]) == 0)
            return true;
    return false;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static listing list_pictures(const char *folder)
{
    listing files = {0};
    FTS *walk = checked(fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, compare_names));
    long skipped = 0;
    char first_skipped[256];
    for (FTSENT *entry; (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        bool is_hidden = entry->fts_level > 0 && *entry->fts_name == '.';
        if (!is_hidden && (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR))
            command_fail("%s: %s", entry->fts_path, strerror(entry->fts_errno));
        if (kind == FTS_DP || (kind == FTS_D && !is_hidden))
            continue;
        if (!is_hidden && (kind == FTS_F || kind == FTS_SLNONE) &&
            is_named_as_picture(entry->fts_name))
            add_picture(&files, entry);
        else if (!skipped++)
            snprintf(first_skipped, sizeof first_skipped, "%s", entry->fts_path);
        if (kind == FTS_D)
            fts_set(walk, entry, FTS_SKIP);
    }
    fts_close(walk);
    if (skipped)
        command_note("Skipped %ld hidden or other file%s, such as %s.", skipped,
                     skipped > 1 ? "s" : "", first_skipped);
    if (!files.count)
        command_fail("%s holds no .png, .jpg or .jpeg files", folder);
    return files;
}

static bool has_classes(const listing *files)
{
    for (int64_t i = 1; i < files->count; i++)
        if (!files->labels[i] != !files->labels[0])
            command_fail("%s is in no subfolder, so it has no class, as %s has; move one of them",
                         files->paths[files->labels[0] ? i : 0],
                         files->paths[files->labels[0] ? 0 : i]);
    return files->labels[0];
}

static ad_shape shape_of_first(const char *path)
{
    ad_error error;
    picture first;
    if (!picture_decode(path, 0, &first, &error))
        command_fail("%s: %s", path, error.message);
    free(first.memory);
    if (first.width * first.height > MOST_PIXELS_UNASKED || first.width < FEWEST_ACROSS ||
        first.height < FEWEST_ACROSS)
        command_fail("%s has %d x %d pixels; choose a size to learn at, such as --size 32", path,
                     first.width, first.height);
    return AD_SHAPE(first.height, first.width, RGB);
}

/* Decodes every picture on all threads, and names the first that fails. */
static uint8_t *read_pixels(const listing *files, int height, int width, bool resizes)
{
    size_t size = (size_t)height * width * RGB;
    uint8_t *pixels = command_alloc(files->count, size);
    _Atomic int64_t at_fault = files->count;
    ad_error cause;
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = 0; i < files->count; i++) {
        if (i > at_fault)
            continue;
        ad_error error;
        picture one;
        bool ok =
            picture_decode(files->paths[i], 4 * resizes * (width > height ? width : height), &one,
                           &error) &&
            (resizes || (one.width == width && one.height == height) ||
             ad_fail(&error,
                     "it has %d x %d pixels, but %.200s has %d x %d; --size N makes them alike",
                     one.width, one.height, files->paths[0], width, height)) &&
            picture_fit(&one, width, height, pixels + i * size, &error);
        free(one.memory);
#pragma omp critical
        if (!ok && i < at_fault) {
            at_fault = i;
            cause = error;
        }
    }
    if (at_fault < files->count)
        command_fail("%s: %s", files->paths[at_fault], cause.message);
    return pixels;
}

static bool is_grey(const uint8_t *pixels, int64_t count)
{
    for (const uint8_t *pixel = pixels; pixel < pixels + count * RGB; pixel += RGB)
        if (pixel[0] != pixel[1] || pixel[0] != pixel[2])
            return false;
    return true;
}

/* By the weights of Rec. 601. */
static void make_grey(uint8_t *pixels, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *pixel = pixels + i * RGB;
        pixels[i] = (uint8_t)((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000);
    }
}

flow_table *pictures_read(const char *folder, int size, flow_read_options options)
{
    const flow_layout *like = options.like ? flow_codec_layout(options.like) : NULL;
    if (like && (!flow_holds_images(like) || strcmp(like->element, "u1") != 0 ||
                 (like->point.dims[2] != 1 && like->point.dims[2] != RGB)))
        command_fail(
            "%s is a folder, but the model is not of grey or colour pictures from 0 to 255",
            folder);
    listing files = list_pictures(folder);
    flow_typed_column labels = {.texts = (const char *const *)files.labels};
    options.label_column = !options.labels && has_classes(&files) ? &labels : NULL;
    ad_shape point = like   ? like->point
                     : size ? AD_SHAPE(size, size, RGB)
                            : shape_of_first(*files.paths);
    int64_t height = point.dims[0], width = point.dims[1], area = files.count * height * width;
    uint8_t *pixels = read_pixels(&files, (int)height, (int)width, like || size);
    ad_shape shape = AD_SHAPE(files.count, height, width, RGB);
    if (like ? point.dims[2] == 1 : is_grey(pixels, area)) {
        make_grey(pixels, area);
        shape = AD_SHAPE(files.count, height, width);
    }
    ad_error error;
    flow_table *table = flow_table_from_bytes(pixels, shape, &options, &error);
    if (!table)
        command_fail("%s: %s", folder, error.message);
    for (int64_t i = 0; i < files.count; i++) {
        free(files.paths[i]);
        free(files.labels[i]);
    }
    free(files.paths);
    free(files.labels);
    free(pixels);
    return table;
}
