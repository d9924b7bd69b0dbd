/* How a stream's draws come from random bits. */
#ifndef AD_PHILOX_H
#define AD_PHILOX_H

#include <Random123/philox.h>
#include <tapeflow/ad/random.h>

/* A block is four 64-bit words, and each half of a word gives a draw. */
enum { PHILOX_WORDS = 4, PHILOX_DRAWS = 2 * PHILOX_WORDS };

static inline philox4x64_ctr_t philox_block(ad_stream stream, uint64_t block)
{
    philox4x64_ctr_t counter = {{block, stream.step}};
    return philox4x64(counter, (philox4x64_key_t){{stream.key}});
}

/* With 23 bits the midpoints are exact in float32, so both types see the same draws. */
static inline float philox_unit(uint64_t word, int half)
{
    return ((float)(int32_t)((uint32_t)(word >> 32 * half) >> 9) + 0.5F) * 0x1p-23F;
}

#endif
