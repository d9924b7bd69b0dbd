/* Runs of the draws that ad/draws.c defines one at a time. */
#include "ad/kernels/simd.h"
#include "ad/philox.h"

enum { CHUNK_WORDS = 128 };

/* Box and Muller's transform, in two loops because one would be too long a chain to overlap. */
static void make_normal(real *even, real *odd, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES)
        store(even + i, MATH1(log, u35, keep_upto(load_upto(even + i, count - i), count - i, 1)));
    for (int64_t i = 0; i < count; i += LANES) {
        __auto_type turn = SLEEF(sincospi, u35)(ARGUMENT(2 * load_upto(odd + i, count - i)));
        vec radius = vec_sqrt(-2 * load(even + i));
        store(even + i, radius * RESULT(turn.y));
        store(odd + i, radius * RESULT(turn.x));
    }
}

/* Makes two draws of each word. */
static void split(const uint64_t *words, int64_t count, bool normal, real *draws)
{
    real even[CHUNK_WORDS], odd[CHUNK_WORDS];
    for (int64_t i = 0; i < count; i++) {
        even[i] = philox_unit(words[i], 0);
        odd[i] = philox_unit(words[i], 1);
    }
    if (normal)
        make_normal(even, odd, count);
    for (int64_t i = 0; i < count; i++) {
        draws[2 * i] = even[i];
        draws[2 * i + 1] = odd[i];
    }
}

__attribute__((flatten)) static void fill(ad_stream stream, uint64_t first, int64_t count,
                                          real *out, bool normal)
{
    uint64_t words[CHUNK_WORDS] = {0};
    real draws[2 * CHUNK_WORDS];
    while (count > 0) {
        int64_t skip = (int64_t)(first % PHILOX_DRAWS),
                take = lesser(count, 2 * CHUNK_WORDS - skip);
        int64_t blocks = (skip + take + PHILOX_DRAWS - 1) / PHILOX_DRAWS;
        for (int64_t i = 0; i < blocks; i++) {
            philox4x64_ctr_t block = philox_block(stream, first / PHILOX_DRAWS + i);
            for (int w = 0; w < 4; w++)
                words[4 * i + w] = block.v[w];
        }
        split(words, 4 * blocks, normal, draws);
        memcpy(out, draws + skip, take * sizeof(real));
        first += take;
        out += take;
        count -= take;
    }
}

static void uniform(ad_stream stream, uint64_t first, int64_t count, void *out)
{
    fill(stream, first, count, out, false);
}

static void normal(ad_stream stream, uint64_t first, int64_t count, void *out)
{
    fill(stream, first, count, out, true);
}

const ad_random_kernels VARIANT(ad_random_kernels) = {uniform, normal};
