#include "ad/philox.h"
#include <math.h>

ad_stream ad_stream_named(uint64_t seed, const char *name, uint64_t step)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    philox4x32_ctr_t mixed = philox_block((ad_stream){seed, 0}, hash);
    return (ad_stream){(uint64_t)mixed.v[0] << 32 | mixed.v[1], step};
}

double ad_draw_uniform(ad_stream stream, uint64_t index)
{
    return philox_unit(philox_block(stream, index / 4).v[index % 4]);
}

/* Box and Muller's transform: an even draw and the next share a radius and an angle. */
double ad_draw_normal(ad_stream stream, uint64_t index)
{
    philox4x32_ctr_t words = philox_block(stream, index / 4);
    double radius = sqrt(-2 * log((double)philox_unit(words.v[index & 2])));
    double angle = 2 * M_PI * philox_unit(words.v[(index & 2) + 1]);
    return radius * (index % 2 ? sin(angle) : cos(angle));
}

uint64_t ad_draw_below(ad_stream stream, uint64_t index, uint64_t bound)
{
    philox4x32_ctr_t words = philox_block(stream, index);
    uint64_t bits = (uint64_t)words.v[0] << 32 | words.v[1];
    return (uint64_t)((__uint128_t)bits * bound >> 64);
}
