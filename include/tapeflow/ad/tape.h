/* The tape, which owns tensors and remembers how each was made. One thread uses a tape at a time.
 */
#ifndef TAPEFLOW_AD_TAPE_H
#define TAPEFLOW_AD_TAPE_H

#include <stdio.h>
#include <tapeflow/ad/error.h>

TAPEFLOW_BEGIN_API

/* ---- Types and shapes ---- */

typedef enum { AD_F32, AD_F64 } ad_dtype;

/* The bytes of one element. */
static inline size_t ad_dtype_size(ad_dtype dtype)
{
    return dtype == AD_F64 ? sizeof(double) : sizeof(float);
}

/* Reads element `i` of an array of either type. */
static inline double ad_load(ad_dtype dtype, const void *values, int64_t i)
{
    return dtype == AD_F64 ? ((const double *)values)[i] : ((const float *)values)[i];
}

/* Writes element `i` of an array of either type. */
static inline void ad_store(ad_dtype dtype, void *values, int64_t i, double value)
{
    if (dtype == AD_F64)
        ((double *)values)[i] = value;
    else
        ((float *)values)[i] = (float)value;
}

enum { AD_MAX_RANK = 6 };

/* Tensors are dense and row-major. Rank 0 is a scalar; every dimension is at least 1. */
typedef struct {
    int rank;
    int64_t dims[AD_MAX_RANK];
} ad_shape;

/* AD_SHAPE(rows, 3) is the shape [rows, 3]. */
#define AD_SHAPE(...)                                                                              \
    ((ad_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

/* The number of elements. */
int64_t ad_shape_size(ad_shape shape);

/* Whether rank and dimensions agree. */
bool ad_shape_equal(ad_shape a, ad_shape b);

/* The shape of `rows` items of shape `item`: [rows, item...]. */
ad_shape ad_shape_batch(int64_t rows, ad_shape item);

typedef struct {
    char text[AD_MAX_RANK * 22 + 4];
} ad_shape_text;

/* The shape as "[2, 3]", for messages: printf("%s", ad_shape_format(shape).text). */
ad_shape_text ad_shape_format(ad_shape shape);

/* ---- Tapes ---- */

/* The instruction set of the kernels. AUTO is the one that the environment variable TAPEFLOW_TIER
 * names, else the best that the processor has. VNNI changes only the products of a mixed tape. */
typedef enum {
    AD_TIER_AUTO,
    AD_TIER_SCALAR,
    AD_TIER_NEON,
    AD_TIER_AVX2,
    AD_TIER_AVX2_VNNI,
    AD_TIER_AVX512,
    AD_TIER_AVX512_VNNI,
    AD_TIER_COUNT
} ad_tier;

/* "auto", "scalar", "neon", "avx2", "avx2-vnni", "avx512" or "avx512-vnni". */
const char *ad_tier_name(ad_tier tier);

/* Whether this build on this processor can run the tier. */
bool ad_tier_available(ad_tier tier);

/* All zeros are the defaults. */
typedef struct {
    ad_dtype dtype; /* of every tensor on the tape */
    ad_tier tier;
    int threads;   /* for one large op; 0 is OpenMP's default, within any CPU quota */
    bool bfloat16; /* round the factors of large float32 products; needs oneDNN and AVX512-BF16 */
    bool trap_nan; /* fail at the first op that yields NaN; TAPEFLOW_TRAP_NAN=1 sets it too */
    /* Mixed precision: a float32 product is done in 16-bit integers wherever that is quicker. An
     * element's error is then about 2e-5 of the 2-norms of its row and column, multiplied. Those
     * norms should lie between 1e-17 and 1e19: less is rounded more coarsely, and more gives NaN.
     */
    bool mixed;
} ad_tape_options;

typedef struct ad_tape ad_tape;

/* A handle to a value on a tape. Copy it freely; never free it. */
typedef struct {
    ad_tape *tape;
    uint32_t index, serial;
} ad_tensor;

/* What to pass for an optional tensor that is absent. It is all zeros. */
#define AD_NONE ((ad_tensor){NULL, 0, 0})

/* Whether an optional tensor was given. */
static inline bool ad_present(ad_tensor x)
{
    return x.tape != NULL;
}

/* An empty tape. NULL options are the defaults. The NULL that it returns on failure acts as a tape
 * that has failed for good. */
ad_tape *ad_tape_create(const ad_tape_options *options, ad_error *error);

/* Frees the tape and its tensors. NULL is allowed. */
void ad_tape_free(ad_tape *tape);

/* Forgets every tensor and the error, and keeps the memory: the same work again allocates nothing.
 * Using an older handle afterwards is an error. */
void ad_tape_reset(ad_tape *tape);

typedef struct {
    size_t tensors, bytes;
} ad_mark;

/* The tape's present extent. */
ad_mark ad_tape_mark(ad_tape *tape);

/* Forgets the tensors made since the mark. Older ones, and any error, stay. */
void ad_tape_rewind(ad_tape *tape, ad_mark mark);

/* The options in force, with the tier and threads resolved. */
ad_tape_options ad_tape_settings(const ad_tape *tape);

/* False if any call has failed since the last reset. The first failure sticks, and every later op
 * returns a poisoned handle, so one check after a whole computation is enough. */
bool ad_tape_ok(const ad_tape *tape, ad_error *error);

/* Fails the tape with the caller's message, unless it has failed already. Returns a poisoned
 * handle. A NULL tape, as an absent tensor has, is allowed. */
ad_tensor ad_tape_fail(ad_tape *tape, const char *format, ...) TAPEFLOW_PRINTF(2);

/* The same for a kind other than AD_ERROR_ARGUMENT. ad_tape_ok() reports the kind. */
ad_tensor ad_tape_fail_as(ad_tape *tape, ad_error_kind kind, const char *format, ...)
    TAPEFLOW_PRINTF(3);

/* Memory aligned to 64 bytes that lasts like a tensor made now. NULL fails the tape. */
void *ad_tape_alloc(ad_tape *tape, size_t bytes);

/* Writes one line per tensor: its op, inputs, shape and first values. */
void ad_tape_print(const ad_tape *tape, FILE *stream);

/* ---- Making tensors ---- */

/* A copy of the values, converted to the tape's type. */
ad_tensor ad_from_floats(ad_tape *tape, ad_shape shape, const float *values);
ad_tensor ad_from_doubles(ad_tape *tape, ad_shape shape, const double *values);

/* A tensor for the caller to fill in, in the tape's type, before its first use. On failure
 * `*values` is NULL. */
ad_tensor ad_empty(ad_tape *tape, ad_shape shape, void **values);

/* A tensor that holds one value everywhere. */
ad_tensor ad_full(ad_tape *tape, ad_shape shape, double value);

/* A tensor of rank 0. */
ad_tensor ad_scalar(ad_tape *tape, double value);

/* The caller's own array, in the tape's type, which must stay unchanged while the tensor lives.
 * ad_backward() writes to `gradient`, an array of the same size, unless that is NULL. Where the
 * gradient arrays of several parameters overlap, they get the sum. */
ad_tensor ad_parameter(ad_tape *tape, ad_shape shape, const void *values, void *gradient);

/* ---- Reading tensors ---- */

/* The shape; a scalar's if the handle is poisoned. */
ad_shape ad_shape_of(ad_tensor x);

/* The size of an axis, counted from the end if negative; 1 if the handle is poisoned. */
int64_t ad_dim(ad_tensor x, int axis);

/* The number of elements; 1 if the handle is poisoned. */
int64_t ad_size(ad_tensor x);

/* The elements in the tape's type, or NULL if the tape has failed. */
const void *ad_data(ad_tensor x);

/* Element `index` in row-major order, or NaN if the tape has failed. */
double ad_value(ad_tensor x, int64_t index);

/* Copies all elements out. False if the tape has failed. */
bool ad_to_floats(ad_tensor x, float *values);
bool ad_to_doubles(ad_tensor x, double *values);

TAPEFLOW_END_API

#endif
