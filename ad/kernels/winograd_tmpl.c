/* The transforms of Winograd's minimal filtering (Lavin and Gray, arXiv 1509.09308). For a tile d
 * and a filter g, the output is A^T ((G g G^T) * (B^T d B)) A. The loops are unrolled so that the
 * zeros and ones of the matrices cost nothing. */
#include "ad/kernels/simd.h"
#include "ad/kernels/vision.h"

enum { SIDE = AD_TILE + 2 };

/* B^T, G and A, for the points 0, 1, -1, 2, -2 and infinity. */
static const double for_input[SIDE][SIDE] = {
    {4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
    {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1},
};
static const double for_weight[SIDE][SIDE] = {
    {1.0 / 4, 0, 0},
    {-1.0 / 6, -1.0 / 6, -1.0 / 6},
    {-1.0 / 6, 1.0 / 6, -1.0 / 6},
    {1.0 / 24, 1.0 / 12, 1.0 / 6},
    {1.0 / 24, -1.0 / 12, 1.0 / 6},
    {0, 0, 1},
};
static const double for_output[SIDE][SIDE] = {
    {1, 0, 0, 0}, {1, 1, 1, 1}, {1, -1, 1, -1}, {1, 2, 4, 8}, {1, -2, 4, -8}, {0, 0, 0, 1},
};

typedef struct {
    const double (*matrix)[SIDE]; /* [SIDE, pixels] */
    int pixels;                   /* along one side of a tile */
    bool to_image;
} transform;

/* The matrix, or its transpose on the way to the image, times a line of vectors. */
INLINE void multiply_line(transform t, const vec *from, vec *to)
{
    int inputs = t.to_image ? SIDE : t.pixels, outputs = t.to_image ? t.pixels : SIDE;
    UNROLLED (i, outputs) {
        vec sum = splat(-0.0F); /* which, unlike 0, the compiler may drop */
        UNROLLED (j, inputs) {
            real entry = (real)(t.to_image ? t.matrix[j][i] : t.matrix[i][j]);
            if (entry != 0)
                sum += entry * from[j];
        }
        to[i] = sum;
    }
}

INLINE void to_planes(transform t, real *pixels[][SIDE], int64_t i, real *planes, int64_t step)
{
    vec half[SIDE][SIDE], line[SIDE], result[SIDE];
    UNROLLED (row, t.pixels) {
        UNROLLED (col, t.pixels)
            line[col] = load(pixels[row][col] + i);
        multiply_line(t, line, half[row]);
    }
    for (int col = 0; col < SIDE; col++) {
        UNROLLED (row, t.pixels)
            line[row] = half[row][col];
        multiply_line(t, line, result);
        UNROLLED (row, SIDE)
            store(planes + (col * SIDE + row) * step, result[row]);
    }
}

/* The first `done` lanes have had their sums already. */
INLINE void to_pixels(transform t, real *pixels[][SIDE], int64_t i, int64_t done,
                      const real *planes, const ad_tiling *job)
{
    vec half[SIDE][SIDE], line[SIDE], result[SIDE];
    for (int col = 0; col < SIDE; col++) {
        UNROLLED (row, SIDE)
            line[row] = load(planes + (col * SIDE + row) * job->plane_step);
        multiply_line(t, line, half[col]);
    }
    vec bias = job->bias ? load((const real *)job->bias + i) : splat(0);
    mask fresh = ~first_lanes(done);
    for (int row = 0; row < t.pixels; row++) {
        UNROLLED (col, SIDE)
            line[col] = half[col][row];
        multiply_line(t, line, result);
        UNROLLED (col, t.pixels) {
            real *pixel = pixels[row][col];
            vec sum = result[col] + bias;
            if (pixel)
                store(pixel + i,
                      job->accumulate ? load(pixel + i) + (vec)((mask)sum & fresh) : sum);
        }
    }
}

/* A tile's pixels are too many streams for the processor to foresee. */
INLINE void prefetch_next_tile(transform t, real *pixels[][SIDE], int64_t i, int64_t channels)
{
    UNROLLED (row, t.pixels) {
        const real *last = pixels[row][t.pixels - 1];
        if (last)
            UNROLLED (col, AD_TILE)
                prefetch(last + (1 + col) * channels + i, t.to_image);
    }
}

INLINE void transform_tiles(transform t, const ad_tiling job)
{
    real *planes = job.planes, *outside = t.to_image ? NULL : (real *)job.zeros;
    int64_t channels = job.channels;
    for (int64_t index = job.first; index < job.end; index++, planes += channels) {
        int64_t line = index / job.tiles[1], image = line / job.tiles[0];
        int64_t top = line % job.tiles[0] * AD_TILE - job.padding[0];
        int64_t left = index % job.tiles[1] * AD_TILE - job.padding[1];
        real *pixels[SIDE][SIDE];
        for (int row = 0; row < t.pixels; row++) {
            int64_t y = top + row;
            uint64_t width = y >= 0 && y < job.pixels[0] ? job.pixels[1] : 0;
            int64_t start = (image * job.pixels[0] + y) * job.pixels[1];
            for (int col = 0; col < t.pixels; col++)
                pixels[row][col] = (uint64_t)(left + col) < width
                                       ? (real *)job.image + (start + left + col) * channels
                                       : outside;
        }
        /* The last vector overlaps the one before, rather than being partial. */
        for (int64_t next = 0; next < channels; next += LANES) {
            int64_t i = lesser(next, channels - LANES);
            if (t.pixels >= AD_TILE)
                prefetch_next_tile(t, pixels, i, channels);
            if (t.to_image)
                to_pixels(t, pixels, i, next - i, planes + i, &job);
            else
                to_planes(t, pixels, i, planes + i, job.plane_step);
        }
    }
}

#define TRANSFORM_KERNEL(name, ...)                                                                \
    static void name(const ad_tiling *job)                                                         \
    {                                                                                              \
        transform_tiles((transform){__VA_ARGS__}, *job);                                           \
    }
TRANSFORM_KERNEL(from_input, for_input, SIDE, false)
TRANSFORM_KERNEL(from_weight, for_weight, 3, false)
TRANSFORM_KERNEL(from_output, for_output, AD_TILE, false)
TRANSFORM_KERNEL(to_weight, for_weight, 3, true)
TRANSFORM_KERNEL(to_output, for_output, AD_TILE, true)

const ad_winograd_kernels VARIANT(ad_winograd_kernels) = {
    {from_input, from_weight, from_output, to_weight, to_output}};
