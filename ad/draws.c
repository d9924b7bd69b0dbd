#include "ad/kernels/kernels.h"
#include "ad/philox.h"
#include "ad/support.h"
#include <math.h>

ad_stream ad_stream_named(uint64_t seed, const char *name, uint64_t step)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return (ad_stream){philox_block((ad_stream){seed, 0}, hash).v[0], step};
}

static uint64_t word_at(ad_stream stream, uint64_t index)
{
    return philox_block(stream, index / PHILOX_WORDS).v[index % PHILOX_WORDS];
}

double ad_draw_uniform(ad_stream stream, uint64_t index)
{
    return philox_unit(word_at(stream, index / 2), (int)(index % 2));
}

void ad_draw_uniforms(ad_stream stream, uint64_t first, int64_t count, double *draws)
{
    const ad_kernels *kernels = ad_kernels_select(&(ad_tier){AD_TIER_SCALAR}, AD_F64, NULL);
    kernels->random->fill((ad_law){AD_DRAW_UNIFORM}, stream, first, count, draws);
}

/* Box and Muller's transform: the two draws of a word share a radius and an angle. */
double ad_draw_normal(ad_stream stream, uint64_t index)
{
    uint64_t word = word_at(stream, index / 2);
    double radius = sqrt(-2 * log((double)philox_unit(word, 0)));
    double angle = 2 * M_PI * philox_unit(word, 1);
    return radius * (index % 2 ? sin(angle) : cos(angle));
}

static uint64_t word_below(uint64_t word, uint64_t bound)
{
    return (uint64_t)((__uint128_t)word * bound >> 64);
}

uint64_t ad_draw_below(ad_stream stream, uint64_t index, uint64_t bound)
{
    return word_below(word_at(stream, index), bound);
}

void ad_draw_indices(ad_stream stream, uint64_t first, int64_t count, int64_t bound,
                     int64_t *indices)
{
    for (uint64_t index = first, end = first + count; index < end;) {
        philox4x64_ctr_t block = philox_block(stream, index / PHILOX_WORDS);
        do
            *indices++ = (int64_t)word_below(block.v[index++ % PHILOX_WORDS], bound);
        while (index % PHILOX_WORDS && index < end);
    }
}
