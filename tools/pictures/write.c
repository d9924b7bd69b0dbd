/* Samples as PNG files. */
#include "tools/pictures/pictures.h"
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>

static const png_uint_32 formats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                      PNG_FORMAT_RGBA};

void pictures_prepare(const char *folder, const flow_codec *codec)
{
    const flow_layout *layout = flow_codec_layout(codec);
    if (!flow_holds_images(layout) || layout->point.dims[2] > COUNT(formats))
        command_misuse("%s is a folder, which takes only images of up to 4 channels", folder);
    DIR *listing = mkdir(folder, 0777) == 0 || errno == EEXIST ? opendir(folder) : NULL;
    if (!listing)
        command_fail("cannot write %s: %s", folder, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (*entry->d_name != '.')
            command_fail("%s is not empty, and samples must not mix with what is there", folder);
    closedir(listing);
}

/* Images that were not bytes have their range stretched over 0 to 255. */
static void to_pixels(const flow_layout *layout, const double *values, uint8_t *pixels)
{
    bool are_bytes = strcmp(layout->element, "u1") == 0;
    double low = are_bytes ? 0 : layout->lowest, high = are_bytes ? UINT8_MAX : layout->highest;
    int64_t channels = layout->point.dims[2], area = ad_shape_size(layout->point) / channels;
    for (int64_t i = 0; i < area * channels; i++)
        pixels[layout->channels_first ? i % area * channels + i / area : i] =
            (uint8_t)lround(UINT8_MAX * fmin(fmax((values[i] - low) / (high - low), 0), 1));
}

/* A label comes from a model's file, and must not lead out of the folder. */
static void name_subfolder(const char *label, char *name, size_t size)
{
    snprintf(name, size, "%s", label ? label : "");
    for (char *c = name; *c; c++)
        if (*c == '/' || (c == name && *c == '.'))
            *c = '_';
}

static bool write_png(const char *path, ad_shape point, const uint8_t *pixels, ad_error *error)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .height = (png_uint_32)point.dims[0],
                       .width = (png_uint_32)point.dims[1],
                       .format = formats[point.dims[2] - 1]};
    nn_file *file = nn_file_open(path, error);
    if (file && !png_image_write_to_stdio(&image, nn_file_stream(file), false, pixels, 0, NULL)) {
        nn_file_discard(file);
        return ad_fail(error, "cannot write %s: %s", path, image.message);
    }
    return file && nn_file_commit(file, error);
}

bool pictures_write(const char *folder, const flow_codec *codec, const double *values,
                    int64_t first, int64_t count, int64_t total, ad_error *error)
{
    const flow_layout *layout = flow_codec_layout(codec);
    int label = (int)ad_shape_size(layout->point), digits = 1 + (int)log10((double)total);
    uint8_t *pixels = command_alloc(label, 1);
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++, values += layout->value_count) {
        char subfolder[NAME_MAX + 1], *path;
        name_subfolder(
            label < layout->value_count ? flow_codec_category(codec, label, values[label]) : NULL,
            subfolder, sizeof subfolder);
        if (asprintf(&path, "%s/%s/%0*lld.png", folder, subfolder, digits,
                     (long long)first + i + 1) < 0)
            command_fail("out of memory");
        char *slash = strrchr(path, '/');
        *slash = '\0';
        mkdir(path, 0777); /* if this fails, so does the file, which says why */
        *slash = '/';
        to_pixels(layout, values, pixels);
        ok = write_png(path, layout->point, pixels, error);
        free(path);
    }
    free(pixels);
    return ok;
}
