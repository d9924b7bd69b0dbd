/* Scaled dot-product attention: fused for its value and for ad_backward(), and otherwise defined by
 * products and a softmax. */
#include "ad/kernels/vision.h"
#include "ad/node.h"
#include <math.h>

enum { ROLES = 3 }; /* queries, keys and values */

/* What `forward` saves. One pass gives all three gradients, so the first `pull` of a sweep
 * leaves the other two here. */
typedef struct {
    void *shifts, *sums, *kept;
    uint64_t sweep;
    void *gradients[ROLES];
} memory;

static int64_t last_dim(const ad_shape *shape)
{
    return shape->dims[shape->rank - 1];
}

/* Which input holds the queries (role 0), the keys or the values. One may hold all three. */
static int input_for(const ad_call *call, int role)
{
    return call->count == ROLES ? role : 0;
}

static ad_shape shape_for(const ad_call *call, int role)
{
    ad_shape shape = ad_input(call, input_for(call, role))->shape;
    if (shape.rank > 0)
        shape.dims[shape.rank - 1] /= ROLES / call->count;
    return shape;
}

static int64_t first_column(const ad_call *call, int role)
{
    return call->count == ROLES ? 0 : role * ad_dim(call->output, -1);
}

static int64_t token_count(const ad_call *call, int role)
{
    const ad_node *x = ad_input(call, input_for(call, role));
    return x->size / x->shape.dims[0] / last_dim(&x->shape);
}

static ad_shape attention_shape(const ad_call *call)
{
    int heads = *(const int *)call->settings;
    ad_shape shapes[] = {shape_for(call, 0), shape_for(call, 1), shape_for(call, 2)};
    const ad_shape *queries = &shapes[0], *keys = &shapes[1];
    if (queries->rank < 3 || keys->rank < 3)
        return ad_reject(call, "each input must be [rows, tokens..., features]");
    if (call->count == 1 && ad_dim(call->inputs[0], -1) % ROLES)
        return ad_reject(call, "the features do not split into queries, keys and values");
    if (!ad_shape_equal(*keys, shapes[2]))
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
        int64_t row = index / job->heads, column = index % job->heads * head.depth;
        for (int role = 0; role < ROLES; role++) {
            int64_t at = row * (role ? head.keys : head.queries) * head.input_step + column;
            head.inputs[role] = ad_advance(tape, head.inputs[role], at);
            if (head.cotangent)
                head.gradients[role] = ad_advance(tape, head.gradients[role], at);
        }
        int64_t output = row * head.queries * head.output_step + column;
        head.out = ad_advance(tape, head.out, output);
        head.shifts = ad_advance(tape, head.shifts, index * head.queries);
        head.sums = ad_advance(tape, head.sums, index * head.queries);
        if (head.kept)
            head.kept = ad_advance(tape, head.kept, index * head.queries * kept_count(head.keys));
        if (!head.cotangent) {
            tape->kernels->attention->attend(&head, scratch);
            continue;
        }
        head.cotangent = ad_advance(tape, head.cotangent, output);
        tape->kernels->attention->differentiate(&head, scratch);
    }
}

/* Attends, or differentiates if there is a cotangent. */
static void run(const ad_call *call, void *output, const void *cotangent)
{
    ad_tape *tape = call->tape;
    const ad_node *node = ad_output_node(call);
    const memory *saved = node->saved;
    int64_t heads = *(const int *)call->settings, features = last_dim(&node->shape);
    ad_head head = {.queries = token_count(call, 0),
                    .keys = token_count(call, 1),
                    .depth = features / heads,
                    .input_step = last_dim(&ad_input(call, 0)->shape),
                    .output_step = features,
                    .out = output,
                    .shifts = saved->shifts,
                    .sums = saved->sums,
                    .kept = saved->kept,
                    .cotangent = cotangent};
    for (int role = 0; role < ROLES; role++) {
        int input = input_for(call, role);
        int64_t column = first_column(call, role);
        head.inputs[role] = ad_advance(tape, ad_input(call, input)->data, column);
        if (cotangent)
            head.gradients[role] = ad_advance(tape, saved->gradients[input], column);
    }
    int threads = ad_threads_for(tape, node->size * head.keys / 2);
    batch job = {tape, heads, tape->kernels->attention->scratch_count(&head), head};
    job.scratch = ad_tape_alloc(tape, threads * job.scratch_count * tape->element_size);
    if (job.scratch)
        ad_parallel(threads, node->shape.dims[0] * heads, run_heads, &job);
}

static void attention_forward(const ad_call *call, void *output)
{
    enum { MOST_KEPT = 4 << 20 }; /* more would leave the cache before the gradient needs them */
    const ad_tape *tape = call->tape;
    const ad_node *node = ad_output_node(call);
    int64_t count = node->size / last_dim(&node->shape) * *(const int *)call->settings;
    int64_t each = kept_count(token_count(call, 1));
    bool keeps = node->watched && each <= MOST_KEPT / count;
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
    if (saved->sweep != tape->recycler.sweeps) {
        saved->sweep = tape->recycler.sweeps;
        const void *values = ad_data(cotangent);
        for (int i = 0; i < call->count; i++)
            saved->gradients[i] = ad_tape_alloc(tape, ad_input(call, i)->size * tape->element_size);
        size_t before_scratch = tape->arena.position;
        if (!tape->failed)
            run(call, node->data, values);
        ad_arena_rewind(&tape->arena, before_scratch);
    }
    return ad_constant_at(tape, ad_input(call, input)->shape, saved->gradients[input]);
}

/* [rows, heads, tokens, depth] */
static ad_tensor by_head(const ad_call *call, int role)
{
    int heads = *(const int *)call->settings;
    int64_t features = ad_dim(call->output, -1);
    ad_tensor x = call->inputs[input_for(call, role)];
    x = ad_slice(x, -1, first_column(call, role), features);
    return ad_transpose(ad_reshape(x, AD_SHAPE(ad_dim(x, 0), -1, heads, features / heads)), 1, 2);
}

static ad_tensor attention_definition(const ad_call *call)
{
    ad_tensor queries = by_head(call, 0), keys = by_head(call, 1);
    queries = ad_scale(queries, 1 / sqrt((double)ad_dim(queries, -1)));
    ad_tensor weights = ad_softmax(ad_matmul_transposed(queries, false, keys, true));
    ad_tensor mixed = ad_matmul(weights, by_head(call, 2));
    return ad_reshape(ad_transpose(mixed, 1, 2), ad_shape_of(call->output));
}

#define ATTENTION_OP(name)                                                                         \
    {                                                                                              \
        name, .shape = attention_shape, .forward = attention_forward, .pull = attention_pull,      \
              .definition = attention_definition                                                   \
    }

ad_tensor ad_attention(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads)
{
    static const ad_op op = ATTENTION_OP("attention");
    return ad_apply(&op, ROLES, (ad_tensor[]){queries, keys, values}, &heads, sizeof heads);
}

ad_tensor ad_self_attention(ad_tensor all, int heads)
{
    static const ad_op op = ATTENTION_OP("self_attention");
    return ad_apply(&op, 1, &all, &heads, sizeof heads);
}
