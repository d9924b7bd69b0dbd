#include "tools/pictures/decode.h"
#include <errno.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

enum { PIXEL_BYTES = 4, WHITE = 255, MOST_FILE_BYTES = 1 << 30 };

static bool allocate(picture *out, int64_t width, int64_t height, ad_error *error)
{
    uint8_t *memory = malloc((size_t)(width * height * PIXEL_BYTES));
    *out = (picture){(int)width, (int)height, memory, PIXEL_BYTES, width * PIXEL_BYTES, memory};
    return memory || ad_fail(error, "out of memory");
}

static bool check_size(int64_t width, int64_t height, ad_error *error)
{
    return width * height <= PICTURE_MOST_PIXELS ||
           ad_fail(error, "its %lld x %lld pixels are past the limit of %d", (long long)width,
                   (long long)height, PICTURE_MOST_PIXELS);
}

/* Turns and mirrors it as the orientation says. `bytes` are a JPEG file, or its Exif segment. */
static void set_upright(picture *out, const uint8_t *bytes, size_t size)
{
    ExifData *exif = exif_data_new_from_data(bytes, (unsigned)size);
    const ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                          ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                          : 1;
    exif_data_unref(exif);
    if (orientation < 1 || orientation > 8)
        return;
    if (orientation >= 5)
        *out = (picture){out->height, out->width, out->pixels, out->down, out->right, out->memory};
    if ((orientation - 1) % 4 == 1 || (orientation - 1) % 4 == 2) {
        out->pixels += (out->width - 1) * out->right;
        out->right = -out->right;
    }
    if ((orientation - 1) % 4 >= 2) {
        out->pixels += (out->height - 1) * out->down;
        out->down = -out->down;
    }
}

/* Scales each colour by its pixel's fourth byte, and gives the rest to the background. */
static void flatten(const picture *out, int background)
{
    uint8_t *end = out->memory + (size_t)out->width * out->height * PIXEL_BYTES;
    for (uint8_t *pixel = out->memory; pixel < end; pixel += PIXEL_BYTES)
        for (int c = 0; c < RGB && pixel[RGB] != WHITE; c++)
            pixel[c] =
                (uint8_t)((pixel[c] * pixel[RGB] + background * (WHITE - pixel[RGB]) + WHITE / 2) /
                          WHITE);
}

/* ---- PNG ---- */

static void fail_png(png_structp png, const char *message)
{
    ad_fail(png_get_error_ptr(png), "a broken PNG file: %s", message);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *message)
{
    (void)png, (void)message;
}

static bool read_png(png_structp png, png_infop info, picture *out, ad_error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    int64_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    if (!check_size(width, height, error) || !allocate(out, width, height, error))
        return false;
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, WHITE, PNG_FILLER_AFTER);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (int y = 0; y < height; y++)
            png_read_row(png, out->memory + y * out->down, NULL);
    png_read_end(png, info);
    flatten(out, WHITE);

    static const char segment_start[6] = "Exif";
    png_uint_32 size;
    png_bytep exif;
    if (!png_get_eXIf_1(png, info, &size, &exif))
        return true;
    uint8_t *segment = png_malloc(png, sizeof segment_start + size);
    memcpy(mempcpy(segment, segment_start, sizeof segment_start), exif, size);
    set_upright(out, segment, sizeof segment_start + size);
    png_free(png, segment);
    return true;
}

static bool decode_png(FILE *file, picture *out, ad_error *error)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, error, fail_png, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    bool ok = info ? read_png(png, info, out, error) : ad_fail(error, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

/* ---- JPEG ---- */

static bool fail_jpeg(tjhandle jpeg, ad_error *error)
{
    return ad_fail(error, "a broken JPEG file: %s", tjGetErrorStr2(jpeg));
}

/* Many cameras pad their files, which libjpeg warns of. Its other warnings mean lost pixels. */
static bool is_harmless(tjhandle jpeg)
{
    return tjGetErrorCode(jpeg) == TJERR_WARNING &&
           strstr(tjGetErrorStr2(jpeg), "extraneous bytes");
}

static bool read_jpeg(tjhandle jpeg, const uint8_t *bytes, size_t size, int least_side,
                      picture *out, ad_error *error)
{
    int width = 0, height = 0, subsampling, space;
    if (tjDecompressHeader3(jpeg, bytes, size, &width, &height, &subsampling, &space) != 0 &&
        !is_harmless(jpeg))
        return fail_jpeg(jpeg, error);
    if (width < 1 || height < 1)
        return ad_fail(error, "a broken JPEG file: it holds no picture");
    /* Decoding at a half, a quarter or an eighth of the size is far quicker. */
    tjscalingfactor scale = {1, 1};
    while (least_side && scale.denom < 8 &&
           (width < height ? width : height) / (2 * scale.denom) >= least_side)
        scale.denom *= 2;
    if (!check_size(width, height, error) ||
        !allocate(out, TJSCALED(width, scale), TJSCALED(height, scale), error))
        return false;
    bool has_inks = space == TJCS_CMYK || space == TJCS_YCCK;
    if (tjDecompress2(jpeg, bytes, size, out->memory, out->width, 0, out->height,
                      has_inks ? TJPF_CMYK : TJPF_RGBX, TJFLAG_LIMITSCANS) != 0 &&
        !is_harmless(jpeg))
        return fail_jpeg(jpeg, error);
    if (has_inks) /* which are stored inverted */
        flatten(out, 0);
    set_upright(out, bytes, size);
    return true;
}

static bool decode_jpeg(FILE *file, int least_side, picture *out, ad_error *error)
{
    long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size > MOST_FILE_BYTES)
        return ad_fail(error, "it is past the limit of %d bytes", MOST_FILE_BYTES);
    rewind(file);
    uint8_t *bytes = size > 0 ? malloc((size_t)size) : NULL;
    tjhandle jpeg = tjInitDecompress();
    bool ok = bytes && jpeg && fread(bytes, (size_t)size, 1, file) == 1
                  ? read_jpeg(jpeg, bytes, (size_t)size, least_side, out, error)
                  : ad_fail(error, "%s", strerror(errno));
    tjDestroy(jpeg);
    free(bytes);
    return ok;
}

bool picture_decode(const char *path, int least_side, picture *out, ad_error *error)
{
    *out = (picture){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return ad_fail(error, "%s", strerror(errno));
    int first = ungetc(getc(file), file);
    bool ok = first == 0x89 ? decode_png(file, out, error)
              : first == 0xff
                  ? decode_jpeg(file, least_side, out, error)
                  : ad_fail(error, first == EOF ? "it is empty" : "it is neither PNG nor JPEG");
    fclose(file);
    return ok;
}
