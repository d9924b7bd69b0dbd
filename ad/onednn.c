#include "ad/onednn.h"
#include "ad/walk.h"
#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* Version 2 describes memory by value and version 3 by handle. */
#if DNNL_VERSION_MAJOR >= 3
#define DESCRIBE dnnl_memory_desc_create_with_strides
#define FORGET(description) dnnl_memory_desc_destroy(description)
#else
#define DESCRIBE dnnl_memory_desc_init_by_strides
#define FORGET(description) ((void)0)
#endif

enum { A, B, C, SCRATCHPAD, OPERANDS, KEPT_PRODUCTS = 64 };

typedef struct {
    dnnl_dims_t dims[SCRATCHPAD], steps[SCRATCHPAD];
    int64_t accumulate, threads;
} signature;

typedef struct {
    signature key;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[OPERANDS];
    size_t scratchpad_bytes;
} product;

/* Each tape has its own stream and primitives. */
struct ad_onednn {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    product products[KEPT_PRODUCTS];
    unsigned made;
};

bool ad_onednn_check_bfloat16(ad_error *error)
{
#if defined(__x86_64__)
    dnnl_cpu_isa_t isa = dnnl_get_effective_cpu_isa();
    if ((isa & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16)
        return true;
#endif
    return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                      "bfloat16 products need a processor with AVX512-BF16");
}

static void forget_product(product *p)
{
    dnnl_primitive_destroy(p->primitive);
    for (int i = 0; i < OPERANDS; i++)
        dnnl_memory_destroy(p->arguments[i].memory);
    *p = (product){0};
}

void ad_onednn_free(struct ad_onednn *onednn)
{
    if (!onednn)
        return;
    for (int i = 0; i < KEPT_PRODUCTS; i++)
        forget_product(&onednn->products[i]);
    dnnl_stream_destroy(onednn->stream);
    dnnl_engine_destroy(onednn->engine);
    free(onednn);
}

static bool succeeds(ad_tape *tape, dnnl_status_t status)
{
    if (status != dnnl_success)
        ad_tape_fail_as(tape, status == dnnl_out_of_memory ? AD_ERROR_MEMORY : AD_ERROR_UNSUPPORTED,
                        "a product failed in oneDNN: %s", dnnl_status2str(status));
    return status == dnnl_success;
}

static bool start(ad_tape *tape)
{
    struct ad_onednn *o = calloc(1, sizeof *o);
    if (succeeds(tape, o ? dnnl_engine_create(&o->engine, dnnl_cpu, 0) : dnnl_out_of_memory) && o &&
        succeeds(tape, dnnl_stream_create(&o->stream, o->engine, dnnl_stream_default_flags)))
        tape->onednn = o;
    else
        ad_onednn_free(o);
    return tape->onednn != NULL;
}

static dnnl_status_t plan_product(dnnl_primitive_desc_t *plan, dnnl_engine_t engine,
                                  const dnnl_memory_desc_t *of,
                                  const_dnnl_primitive_attr_t attributes)
{
#if DNNL_VERSION_MAJOR >= 3
    return dnnl_matmul_primitive_desc_create(plan, engine, of[A], of[B], NULL, of[C], attributes);
#else
    dnnl_matmul_desc_t matmul;
    dnnl_status_t status = dnnl_matmul_desc_init(&matmul, &of[A], &of[B], NULL, &of[C]);
    return status ? status : dnnl_primitive_desc_create(plan, &matmul, attributes, engine, NULL);
#endif
}

/* The scratchpad is ours, since by default threads would share one. */
static bool make_attributes(ad_tape *tape, bool accumulate, dnnl_primitive_attr_t *attributes)
{
    dnnl_post_ops_t after = NULL;
    bool made =
        succeeds(tape, dnnl_primitive_attr_create(attributes)) &&
        succeeds(tape,
                 dnnl_primitive_attr_set_scratchpad_mode(*attributes, dnnl_scratchpad_mode_user)) &&
        succeeds(tape, dnnl_post_ops_create(&after));
#if DNNL_VERSION_MAJOR >= 3
    made = made && (!accumulate || succeeds(tape, dnnl_post_ops_append_sum(after, 1, 0, dnnl_f32)));
#else
    made = made && (!accumulate || succeeds(tape, dnnl_post_ops_append_sum(after, 1)));
#endif
    made = made && succeeds(tape, dnnl_primitive_attr_set_post_ops(*attributes, after));
    dnnl_post_ops_destroy(after);
    return made;
}

static bool make_arguments(ad_tape *tape, const_dnnl_primitive_desc_t plan, product *p)
{
    static const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    for (int i = 0; i < OPERANDS; i++) {
        __auto_type layout = dnnl_primitive_desc_query_md(plan, dnnl_query_exec_arg_md, roles[i]);
        p->arguments[i].arg = roles[i];
        if (i == SCRATCHPAD)
            p->scratchpad_bytes = dnnl_memory_desc_get_size(layout);
        if (!succeeds(tape, dnnl_memory_create(&p->arguments[i].memory, layout,
                                               tape->onednn->engine, DNNL_MEMORY_NONE)))
            return false;
    }
    return true;
}

static bool make_product(ad_tape *tape, const signature *key, product *p)
{
    dnnl_memory_desc_t of[SCRATCHPAD] = {0};
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_primitive_desc_t plan = NULL;
    bool made = true;
    for (int i = 0; made && i < SCRATCHPAD; i++) {
        dnnl_data_type_t type = i != C ? dnnl_bf16 : dnnl_f32;
        made = succeeds(tape, DESCRIBE(&of[i], 2, key->dims[i], type, key->steps[i]));
    }
    made = made && make_attributes(tape, key->accumulate, &attributes) &&
           succeeds(tape, plan_product(&plan, tape->onednn->engine, of, attributes)) &&
           succeeds(tape, dnnl_primitive_create(&p->primitive, plan)) &&
           make_arguments(tape, plan, p);
    dnnl_primitive_desc_destroy(plan);
    dnnl_primitive_attr_destroy(attributes);
    for (int i = 0; i < SCRATCHPAD; i++)
        FORGET(of[i]);
    if (made)
        p->key = *key;
    return made;
}

static const product *find_product(ad_tape *tape, const ad_gemm *g)
{
    if (!tape->onednn && !start(tape))
        return NULL;
    signature key = {
        {{g->m, g->k}, {g->k, g->n}, {g->m, g->n}},
        {{g->a.row_step, g->a.col_step}, {g->b.row_step, g->b.col_step}, {g->c_row_step, 1}},
        g->accumulate || g->bias,
        omp_get_max_threads()};
    product *products = tape->onednn->products;
    for (int i = 0; i < KEPT_PRODUCTS; i++)
        if (memcmp(&products[i].key, &key, sizeof key) == 0)
            return &products[i];
    product *oldest = &products[tape->onednn->made++ % KEPT_PRODUCTS];
    forget_product(oldest);
    return make_product(tape, &key, oldest) ? oldest : NULL;
}

/* A factor's elements in bfloat16. A parameter is rounded only once. */
static void *factor(ad_tape *tape, ad_matrix matrix, int64_t rows, int64_t cols, ad_node *parameter)
{
    static const char rounded_key = 0;
    bool found = false;
    ad_layout *layout = parameter ? ad_find_layout(parameter, &rounded_key, &found) : NULL;
    if (found)
        return layout->data;
    int64_t span = (rows - 1) * matrix.row_step + (cols - 1) * matrix.col_step + 1;
    uint16_t *rounded = (layout ? ad_layout_alloc : ad_tape_alloc)(tape, span * sizeof *rounded);
    if (rounded)
        tape->kernels->gemm->to_bfloat16(span, matrix.data, rounded);
    if (layout)
        layout->data = rounded;
    return rounded;
}

static void execute(ad_tape *tape, const product *p, const ad_gemm *g, ad_node *parameter)
{
    void *data[OPERANDS] = {factor(tape, g->a, g->m, g->k, NULL),
                            factor(tape, g->b, g->k, g->n, parameter), g->c,
                            ad_tape_alloc(tape, p->scratchpad_bytes)};
    if (g->bias) {
        ad_operand c = {g->c, {g->c_row_step, 1}}, bias = {(void *)g->bias, {0, 1}};
        ad_walk(tape, g->accumulate ? AD_ADD : AD_COPY, &AD_SHAPE(g->m, g->n), 2 + g->accumulate,
                (ad_operand[]){c, bias, c});
    }
    for (int i = 0; i < OPERANDS && !tape->failed; i++)
        succeeds(tape, dnnl_memory_set_data_handle(p->arguments[i].memory, data[i]));
    dnnl_stream_t stream = tape->onednn->stream;
    if (!tape->failed &&
        succeeds(tape, dnnl_primitive_execute(p->primitive, stream, OPERANDS, p->arguments)))
        succeeds(tape, dnnl_stream_wait(stream));
}

/* How many threads OpenMP grants here, which its limits and any enclosing region decide. */
static int granted_threads(int wanted)
{
    int granted = 0;
#pragma omp parallel num_threads(wanted) reduction(+ : granted)
    granted++;
    return granted;
}

/* oneDNN plans for OpenMP's thread count, and skips the share of any thread that it does not get.
 * So that count must be one that is granted, and that OpenMP may not lower afterwards. */
void ad_onednn_multiply(ad_tape *tape, const ad_gemm *gemm, ad_node *parameter)
{
    int callers_threads = omp_get_max_threads(), callers_dynamic = omp_get_dynamic();
    omp_set_dynamic(false);
    bool alone = tape->options.threads == 1 || omp_in_parallel();
    omp_set_num_threads(alone ? 1 : granted_threads(tape->options.threads));
    const product *p = find_product(tape, gemm);
    if (p)
        execute(tape, p, gemm, parameter);
    omp_set_num_threads(callers_threads);
    omp_set_dynamic(callers_dynamic);
}
