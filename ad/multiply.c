#include "ad/multiply.h"
#include "ad/kernels/vision.h"
#include "ad/onednn.h"
#include "ad/walk.h"

typedef struct {
    const ad_tape *tape;
    const ad_gemm_kernels *kernels;
    const ad_gemm *gemm;
    void *scratch;
    bool by_rows;
    int64_t unit; /* of columns that stay with one thread */
} shared_product;

static void multiply_part(int64_t first, int64_t end, int thread, void *context)
{
    const shared_product *job = context;
    const ad_tape *tape = job->tape;
    const ad_gemm_kernels *kernels = job->kernels;
    ad_gemm part = *job->gemm;
    int64_t offset = first * (job->by_rows ? part.c_row_step : job->unit);
    part.c = ad_advance(tape, part.c, offset);
    part.factor = part.factor ? ad_advance(tape, part.factor, offset) : NULL;
    if (job->by_rows) {
        part.m = end - first;
        part.a.data = ad_advance(tape, part.a.data, first * part.a.row_step);
    } else {
        int64_t col = first * job->unit;
        part.n = (end * job->unit < part.n ? end * job->unit : part.n) - col;
        part.b.data = ad_advance(tape, part.b.data, col * part.b.col_step);
        part.packed_b = part.packed_b ? ad_advance(tape, part.packed_b, col * part.k) : NULL;
        part.bias = part.bias ? ad_advance(tape, part.bias, col) : NULL;
    }
    kernels->multiply(&part, ad_advance(tape, job->scratch, thread * kernels->scratch_count));
}

/* A weight that is used once is best packed block by block, in cache. Its second use packs it for
 * good. */
static const void *packed_weight(ad_tape *tape, const ad_gemm_kernels *kernels, const ad_gemm *gemm,
                                 ad_node *parameter)
{
    static const char keys[2][2] = {0};
    bool used_before;
    ad_layout *layout = ad_find_layout(
        parameter, &keys[kernels != tape->kernels->gemm][gemm->b.col_step == 1], &used_before);
    if (!layout || !(used_before || tape->reuses_parameters) || layout->data)
        return layout ? layout->data : NULL;
    layout->data =
        ad_layout_alloc(tape, ad_round_up(gemm->n, kernels->panel) * gemm->k * tape->element_size);
    if (layout->data)
        kernels->pack(gemm->b, gemm->k, gemm->n, layout->data);
    return layout->data;
}

const ad_gemm_kernels *ad_gemm_kernels_for(const ad_tape *tape, int64_t m, int64_t n, int64_t k)
{
    /* A thin layer sees raw features, and a small one beside a large one would lose its digits. */
    enum { THINNEST = 32 };
    if (!tape->rounded || n < THINNEST || k < THINNEST)
        return tape->kernels->gemm;
    /* Rounding saves up to half of the m n k multiplications. It costs a pass over a, one over b,
     * and a little more for each element of c. These costs are in multiplications. */
    const double each_of_a = 7, each_of_b = 9, each_of_c = 6;
    double cost = each_of_a / (double)n + each_of_b / (double)m + each_of_c / (double)k;
    return cost < 0.4 ? tape->rounded : tape->kernels->gemm;
}

void *ad_gemm_scratch(ad_tape *tape, const ad_gemm_kernels *kernels, int threads)
{
    return ad_tape_alloc(tape, threads * kernels->scratch_count * tape->element_size);
}

/* Here the factor takes a pass of its own. */
static void multiply_with_onednn(ad_tape *tape, const ad_gemm *gemm, ad_node *parameter)
{
    ad_gemm plain = *gemm;
    if (gemm->factor && gemm->accumulate) {
        plain.c = ad_tape_alloc(tape, gemm->m * gemm->n * tape->element_size);
        plain.c_row_step = gemm->n;
        plain.accumulate = false;
    }
    if (plain.c)
        ad_onednn_multiply(tape, &plain, parameter);
    ad_operand c = {gemm->c, {gemm->c_row_step, 1}}, product = {plain.c, {plain.c_row_step, 1}};
    if (gemm->factor && !tape->failed)
        ad_walk(tape, gemm->accumulate ? AD_MUL_ADD : AD_MUL, &AD_SHAPE(gemm->m, gemm->n),
                3 + gemm->accumulate,
                (ad_operand[]){c, product, {(void *)gemm->factor, {gemm->c_row_step, 1}}, c});
}

/* Threads that split the rows each read all of b, and those that split the columns all of a. A
 * weight's gradient goes by rows if it can, as the weight does forwards and in the update. */
static bool splits_by_rows(const ad_gemm *gemm, int64_t threads)
{
    enum { LEAST_ROWS = 24 };
    bool like_a_gradient = gemm->a.col_step != 1 && gemm->m > gemm->k;
    return gemm->m > gemm->n || (like_a_gradient && gemm->m > LEAST_ROWS * threads);
}

void ad_multiply(ad_tape *tape, ad_gemm *gemm, ad_node *parameter)
{
    enum { LEAST_ROUNDED = 64 }; /* a thinner product stays in float32 */
    if (tape->options.bfloat16 && gemm->m >= LEAST_ROUNDED && gemm->n >= LEAST_ROUNDED &&
        gemm->k >= LEAST_ROUNDED) {
        multiply_with_onednn(tape, gemm, parameter);
        return;
    }
    bool keeps = parameter && gemm->n > 1 && gemm->k > 1;
    const ad_gemm_kernels *kernels = ad_gemm_kernels_for(
        tape, keeps && tape->reuses_parameters ? AD_MANY_ROWS : gemm->m, gemm->n, gemm->k);
    if (keeps)
        gemm->packed_b = packed_weight(tape, kernels, gemm, parameter);
    int threads = ad_threads_for(tape, gemm->m * gemm->n * gemm->k / 8);
    shared_product job = {tape,
                          kernels,
                          gemm,
                          ad_gemm_scratch(tape, kernels, threads),
                          splits_by_rows(gemm, threads),
                          gemm->packed_b ? kernels->panel : AD_LONGEST_VECTOR};
    if (job.scratch && threads == 1)
        kernels->multiply(gemm, job.scratch);
    else if (job.scratch)
        ad_parallel(threads, job.by_rows ? gemm->m : (gemm->n - 1) / job.unit + 1, multiply_part,
                    &job);
}
