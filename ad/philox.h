/* How a stream's draws come from random bits. Each block of four words gives four draws. */
#ifndef AD_PHILOX_H
#define AD_PHILOX_H

#include <Random123/philox.h>
#include <tapeflow/ad/random.h>

static inline philox4x32_ctr_t philox_block(ad_stream stream, uint64_t block)
{
    philox4x32_ctr_t counter = {{(uint32_t)block, (uint32_t)(block >> 32), (uint32_t)stream.step,
                                 (uint32_t)(stream.step >> 32)}};
    philox4x32_key_t key = {{(uint32_t)stream.key, (uint32_t)(stream.key >> 32)}};
    return philox4x32(counter, key);
}

/* With 23 bits the midpoints are exact in float32, so both types see the same draws. */
static inline float philox_unit(uint32_t word)
{
    return ((float)(int32_t)(word >> 9) + 0.5F) * 0x1p-23F;
}

#endif
