/* Runs of random draws. ad/draws.c defines the uniform and normal ones singly. */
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

/* Makes four draws of each word. */
static void sieve(const uint64_t *words, int64_t count, int dropped, real *draws)
{
    uint16_t quarters[4 * CHUNK_WORDS];
    memcpy(quarters, words, count * sizeof *words);
    real kept = (real)AD_MASK_LEVELS / (real)(AD_MASK_LEVELS - dropped);
    for (int64_t i = 0; i < 4 * count; i++)
        draws[i] = quarters[i] < dropped ? 0 : kept;
}

__attribute__((flatten)) static void fill(ad_law law, ad_stream stream, uint64_t first,
                                          int64_t count, void *out)
{
    int64_t per_word = law.kind == AD_DRAW_MASK ? 4 : 2, per_block = PHILOX_WORDS * per_word;
    uint64_t words[CHUNK_WORDS], block = first / per_block;
    real draws[4 * CHUNK_WORDS], *to = out;
    for (int64_t skip = (int64_t)(first % per_block); count > 0; skip = 0) {
        int64_t take = lesser(count, per_word * CHUNK_WORDS - skip), made = 0;
        for (; made * per_word < skip + take; made += PHILOX_WORDS) {
            philox4x64_ctr_t bits = philox_block(stream, block++);
            for (int w = 0; w < PHILOX_WORDS; w++)
                words[made + w] = bits.v[w];
        }
        if (law.kind == AD_DRAW_MASK)
            sieve(words, made, law.dropped, draws);
        else
            split(words, made, law.kind == AD_DRAW_NORMAL, draws);
        memcpy(to, draws + skip, take * sizeof(real));
        to += take;
        count -= take;
    }
}

const ad_random_kernels VARIANT(ad_random_kernels) = {fill};
