/* One picture, from its file to the pixels that a model takes. */
#ifndef TOOLS_PICTURES_DECODE_H
#define TOOLS_PICTURES_DECODE_H

#include <tapeflow/ad/error.h>

enum { RGB = 3, PICTURE_MOST_PIXELS = 1 << 27 };

/* Upright and opaque, though `pixels` may lie turned in memory. */
typedef struct {
    int width, height;
    const uint8_t *pixels; /* the red of the top left pixel, which green and blue follow */
    ptrdiff_t right, down; /* from one pixel to the next, in bytes */
    uint8_t *memory;       /* which the caller frees, even after a failure */
} picture;

/* Decodes a PNG or JPEG file, told apart by content. Unless `least_side` is 0, it may shrink a
 * large picture, to no less than that in either direction. */
bool picture_decode(const char *path, int least_side, picture *out, ad_error *error);

/* The largest middle part that has these proportions, resized into out[height][width][RGB]. */
bool picture_fit(const picture *from, int width, int height, uint8_t *out, ad_error *error);

#endif
