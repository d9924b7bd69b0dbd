/* Runs of the draws that ad/draws.c defines one at a time. */
#include "ad/kernels/simd.h"
#include "ad/philox.h"

enum { CHUNK_BLOCKS = 64 };

/* Word w of block i is words[w][i], so that vectors run across blocks. */
typedef real chunk[4][CHUNK_BLOCKS];

INLINE void to_normal(real *first, real *second, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES) {
        vec unit = keep_upto(load_upto(first + i, count - i), count - i, 1);
        vec radius = vec_sqrt(-2 * MATH1(log, u35, unit));
        vec angle = (real)(2 * M_PI) * load_upto(second + i, count - i);
        store(first + i, radius * MATH1(cos, u35, angle));
        store(second + i, radius * MATH1(sin, u35, angle));
    }
}

/* Flattened, so that Philox's rounds are vectorised across blocks. */
__attribute__((flatten)) static void fill(ad_stream stream, uint64_t first, int64_t count,
                                          real *out, bool normal)
{
    chunk words;
    while (count > 0) {
        int64_t skip = (int64_t)(first % 4), take = lesser(count, 4 * CHUNK_BLOCKS - skip);
        int64_t blocks = (skip + take + 3) / 4;
        for (int64_t i = 0; i < blocks; i++) {
            philox4x32_ctr_t block = philox_block(stream, first / 4 + i);
            for (int w = 0; w < 4; w++)
                words[w][i] = philox_unit(block.v[w]);
        }
        if (normal) {
            to_normal(words[0], words[1], blocks);
            to_normal(words[2], words[3], blocks);
        }
        real ordered[CHUNK_BLOCKS][4];
        for (int64_t i = 0; i < blocks; i++)
            for (int w = 0; w < 4; w++)
                ordered[i][w] = words[w][i];
        memcpy(out, (real *)ordered + skip, take * sizeof(real));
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
