/* Runs of the draws that ad/draws.c defines one at a time. */
#include "ad/kernels/simd.h"
#include "ad/philox.h"

enum { CHUNK_WORDS = 128 };

/* Makes two draws of each word. */
static void split(const uint64_t *words, int64_t count, bool normal, real *draws)
{
    real even[CHUNK_WORDS], odd[CHUNK_WORDS];
    for (int64_t i = 0; i < count; i++) {
        even[i] = philox_unit(words[i], 0);
        odd[i] = philox_unit(words[i], 1);
    }
    for (int64_t i = 0; normal && i < count; i += LANES) {
        vec unit = keep_upto(load_upto(even + i, count - i), count - i, 1);
        vec radius = vec_sqrt(-2 * MATH1(log, u35, unit));
        vec angle = (real)(2 * M_PI) * load_upto(odd + i, count - i);
        store(even + i, radius * MATH1(cos, u35, angle));
        store(odd + i, radius * MATH1(sin, u35, angle));
    }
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
