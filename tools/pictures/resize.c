/* A triangle filter, as wide as a pixel of the coarser picture: bilinear, and without aliasing. */
#include "tools/pictures/decode.h"
#include <math.h>
#include <stdlib.h>

/* The source's pixels from `first` to before `end` make one of the result's. */
typedef struct {
    int first, end;
    float centre, radius;
} window;

/* For pixel `at` of `count`, each of which spans `step` of the `length` that the source has. */
static window window_of(int at, int count, double step, int length)
{
    double centre = length / 2.0 + (at + 0.5 - count / 2.0) * step - 0.5, radius = fmax(step, 1);
    return (window){(int)fmax(floor(centre - radius) + 1, 0),
                    (int)fmin(ceil(centre + radius), length), (float)centre, (float)radius};
}

static float weight_in(window around, int at)
{
    return around.radius - fabsf((float)at - around.centre);
}

bool picture_fit(const picture *from, int width, int height, uint8_t *out, ad_error *error)
{
    double step = fmin((double)from->width / width, (double)from->height / height);
    int left = window_of(0, width, step, from->width).first;
    int right = window_of(width - 1, width, step, from->width).end;
    float(*line)[RGB] = calloc((size_t)from->width, sizeof *line);
    if (!line)
        return ad_fail(error, "out of memory");
    for (int y = 0; y < height; y++) {
        window rows = window_of(y, height, step, from->height);
        float row_weights = 0;
        for (int row = rows.first; row < rows.end; row++) {
            float weight = weight_in(rows, row), kept = row > rows.first;
            const uint8_t *pixels = from->pixels + row * from->down;
            for (int x = left; x < right; x++)
                for (int c = 0; c < RGB; c++)
                    line[x][c] = kept * line[x][c] + weight * (float)pixels[x * from->right + c];
            row_weights += weight;
        }
        for (int x = 0; x < width; x++) {
            window columns = window_of(x, width, step, from->width);
            float sums[RGB] = {0}, weights = 0;
            for (int column = columns.first; column < columns.end; column++) {
                for (int c = 0; c < RGB; c++)
                    sums[c] += weight_in(columns, column) * line[column][c];
                weights += weight_in(columns, column);
            }
            for (int c = 0; c < RGB; c++)
                *out++ = (uint8_t)(sums[c] / (weights * row_weights) + 0.5F);
        }
    }
    free(line);
    return true;
}
