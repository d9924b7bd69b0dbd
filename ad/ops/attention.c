/* Scaled dot-product attention: fused for its value and for ad_backward(), and otherwise defined by
 * products and a softmax. */
#include "ad/kernels/vision.h"
#include "ad/node.h"
#include <math.h>

/* What `forward` saves. One pass gives all three gradients, so the first `pull` for a cotangent
 * leaves the other two here. */
typedef struct {
    void *shifts, *sums, *kept;
    uint32_t cotangent_serial;
    void *gradients[3];
} memory;

static int64_t last_dim(const ad_shape *shape)
{
    return shape->dims[shape->rank - 1];
}

static ad_shape attention_shape(const ad_call *call)
{
    int heads = *(const int *)call->settings;
    const ad_shape *queries = &ad_input(call, 0)->shape, *keys = &ad_input(call, 1)->shape;
    if (queries->rank < 3 || keys->rank < 3)
        return ad_reject(call, "each input must be [rows, tokens..., features]");
    if (!ad_shape_equal(*keys, ad_input(call, 2)->shape))
        return ad_reject(call, "the keys and values must have one shape");
    if (queries->dims[0] != keys->dims[0] || last_dim(queries) != last_dim(keys))
        return ad_reject(call, "the queries and keys must agree in rows and features");
    if (heads < 1 || last_dim(queries) % heads)
        return ad_reject(call, "the features do not split into %d heads", heads);
    return *queries;
}

/* The room that one query's weights take. */
static int64_t kept_count(int64_t keys)
{
    return ad_round_up(keys, AD_LONGEST_VECTOR);
}

typedef struct {
    const ad_tape *tape;
    int64_t heads, scratch_count;
    ad_head first;
    void *scratch;
} batch;

static void run_heads(int64_t first, int64_t end, int thread, void *context)
{
    const batch *job = context;
    const ad_tape *tape = job->tape;
    void *scratch = ad_advance(tape, job->scratch, thread * job->scratch_count);
    for (int64_t index = first; index < end; index++) {
        ad_head head = job->first;
        int64_t row_step = index / job->heads * head.step, column = index % job->heads * head.depth;
        int64_t query = row_step * head.queries + column, key = row_step * head.keys + column;
        for (int i = 0; i < 3; i++)
            head.inputs[i] = ad_advance(tape, head.inputs[i], i ? key : query);
        head.out = ad_advance(tape, head.out, query);
        head.shifts = ad_advance(tape, head.shifts, index * head.queries);
        head.sums = ad_advance(tape, head.sums, index * head.queries);
        if (head.kept)
            head.kept = ad_advance(tape, head.kept, index * head.queries * kept_count(head.keys));
        if (!head.cotangent) {
            tape->kernels->attention->attend(&head, scratch);
            continue;
        }
        head.cotangent = ad_advance(tape, head.cotangent, query);
        for (int i = 0; i < 3; i++)
            head.gradients[i] = ad_advance(tape, head.gradients[i], i ? key : query);
        tape->kernels->attention->differentiate(&head, scratch);
    }
}

/* Attends, or differentiates if there is a cotangent. */
static void run(const ad_call *call, void *output, const void *cotangent)
{
    ad_tape *tape = call->tape;
    const memory *saved = ad_output_node(call)->saved;
    const ad_node *queries = ad_input(call, 0), *keys = ad_input(call, 1);
    int64_t heads = *(const int *)call->settings;
    int64_t rows = queries->shape.dims[0], features = last_dim(&queries->shape);
    ad_head head = {queries->size / rows / features,
                    keys->size / rows / features,
                    features / heads,
                    features,
                    {queries->data, keys->data, ad_input(call, 2)->data},
                    output,
                    saved->shifts,
                    saved->sums,
                    saved->kept,
                    cotangent,
                    {saved->gradients[0], saved->gradients[1], saved->gradients[2]}};
    int threads = ad_threads_for(tape, queries->size * head.keys / 2);
    batch job = {tape, heads, tape->kernels->attention->scratch_count(&head), head};
    job.scratch = ad_tape_alloc(tape, threads * job.scratch_count * tape->element_size);
    if (job.scratch)
        ad_parallel(threads, rows * heads, run_heads, &job);
}

static void attention_forward(const ad_call *call, void *output)
{
    enum { MOST_KEPT = 4 << 20 }; /* more would leave the cache before the gradient needs them */
    const ad_tape *tape = call->tape;
    const ad_node *queries = ad_input(call, 0), *keys = ad_input(call, 1);
    int64_t features = last_dim(&queries->shape);
    int64_t count = queries->size / features * *(const int *)call->settings;
    int64_t each = kept_count(keys->size / keys->shape.dims[0] / features);
    bool keeps = ad_output_node(call)->watched && each <= MOST_KEPT / count;
    void *kept = keeps ? ad_save(call, count * each * tape->element_size) : NULL;
    memory *saved = ad_save(call, sizeof *saved + 2 * count * tape->element_size);
    if (!saved)
        return;
    *saved = (memory){saved + 1, ad_advance(tape, saved + 1, count), kept};
    run(call, output, NULL);
}

static ad_tensor attention_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    ad_tape *tape = call->tape;
    const ad_node *node = ad_output_node(call);
    memory *saved = node->saved;
    if (!saved->gradients[0] || saved->cotangent_serial != cotangent.serial) {
        saved->cotangent_serial = cotangent.serial;
        const void *values = ad_data(cotangent);
        for (int i = 0; i < 3; i++)
            saved->gradients[i] = ad_tape_alloc(tape, ad_input(call, i)->size * tape->element_size);
        size_t before_scratch = tape->arena.position;
        if (!tape->failed)
            run(call, node->data, values);
        ad_arena_rewind(&tape->arena, before_scratch);
    }
    return ad_constant_at(tape, ad_input(call, input)->shape, saved->gradients[input]);
}

/* [rows, heads, tokens, depth] */
static ad_tensor by_head(ad_tensor x, int heads)
{
    ad_shape split = AD_SHAPE(ad_dim(x, 0), -1, heads, ad_dim(x, -1) / heads);
    return ad_transpose(ad_reshape(x, split), 1, 2);
}

static ad_tensor attention_definition(const ad_call *call)
{
    int heads = *(const int *)call->settings;
    ad_tensor queries = by_head(call->inputs[0], heads), keys = by_head(call->inputs[1], heads);
    queries = ad_scale(queries, 1 / sqrt((double)ad_dim(queries, -1)));
    ad_tensor weights = ad_softmax(ad_matmul_transposed(queries, false, keys, true));
    ad_tensor mixed = ad_matmul(weights, by_head(call->inputs[2], heads));
    return ad_reshape(ad_transpose(mixed, 1, 2), ad_shape_of(call->inputs[0]));
}

ad_tensor ad_attention(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads)
{
    static const ad_op op = {"attention", .shape = attention_shape, .forward = attention_forward,
                             .pull = attention_pull, .definition = attention_definition};
    return ad_apply(&op, 3, (ad_tensor[]){queries, keys, values}, &heads, sizeof heads);
}
