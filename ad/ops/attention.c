/* Scaled dot-product attention: fused for its value and for ad_backward(), and otherwise defined by
 * products and a softmax. */
#include "ad/kernels/vision.h"
#include "ad/multiply.h"
#include "ad/walk.h"
#include <math.h>

enum { ROLES = 3 }; /* queries, keys and values */

typedef struct {
    int heads;
    bool causal;
    int sources; /* the inputs that hold the roles: 1 or ROLES. A mask may follow them. */
} settings;

/* What `forward` saves. One pass gives all three gradients, so the first `pull` of a sweep
 * leaves the other two here. */
typedef struct {
    void *shifts, *sums, *kept;
    uint64_t sweep;
    void *gradients[ROLES];
} memory;

static const settings *settings_of(const ad_call *call)
{
    return call->settings;
}

/* NULL if none was given. */
static const ad_node *given_mask(const ad_call *call)
{
    return call->count > settings_of(call)->sources ? ad_input(call, call->count - 1) : NULL;
}

static int64_t last_dim(const ad_shape *shape)
{
    return shape->dims[shape->rank - 1];
}

/* Which input holds the queries (role 0), the keys or the values. One may hold all three. */
static int input_for(const ad_call *call, int role)
{
    return settings_of(call)->sources == ROLES ? role : 0;
}

static ad_shape shape_for(const ad_call *call, int role)
{
    ad_shape shape = ad_input(call, input_for(call, role))->shape;
    if (shape.rank > 0)
        shape.dims[shape.rank - 1] /= ROLES / settings_of(call)->sources;
    return shape;
}

static int64_t first_column(const ad_call *call, int role)
{
    return settings_of(call)->sources == ROLES ? 0 : role * ad_dim(call->output, -1);
}

static int64_t token_count(const ad_call *call, int role)
{
    const ad_node *x = ad_input(call, input_for(call, role));
    return x->size / x->shape.dims[0] / last_dim(&x->shape);
}

static bool mask_fits(const ad_shape *mask, ad_shape scores)
{
    ad_shape both = scores;
    return mask->rank > 0 && last_dim(mask) == last_dim(&scores) &&
           ad_broadcast_shapes(&both, mask) && ad_same_shape(&both, &scores);
}

static ad_shape attention_shape(const ad_call *call)
{
    int heads = settings_of(call)->heads;
    ad_shape shapes[] = {shape_for(call, 0), shape_for(call, 1), shape_for(call, 2)};
    const ad_shape *queries = &shapes[0], *keys = &shapes[1];
    if (queries->rank < 3 || keys->rank < 3)
        return ad_reject(call, "each input must be [rows, tokens..., features]");
    if (settings_of(call)->sources == 1 && ad_dim(call->inputs[0], -1) % ROLES)
        return ad_reject(call, "the features do not split into queries, keys and values");
    if (!ad_shape_equal(*keys, shapes[2]))
        return ad_reject(call, "the keys and values must have one shape");
    if (queries->dims[0] != keys->dims[0] || last_dim(queries) != last_dim(keys))
        return ad_reject(call, "the queries and keys must agree in rows and features");
    if (heads < 1 || last_dim(queries) % heads)
        return ad_reject(call, "the features do not split into %d heads", heads);
    ad_shape scores = AD_SHAPE(queries->dims[0], token_count(call, 0), token_count(call, 1));
    if (given_mask(call) && !mask_fits(&given_mask(call)->shape, scores))
        return ad_reject(call,
                         "the mask must be [rows, queries, keys], here %s, though its first "
                         "two axes may broadcast",
                         ad_shape_format(scores).text);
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
    int64_t mask_step; /* between rows of the batch */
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
        if (head.visible)
            head.visible = ad_advance(tape, head.visible, row * job->mask_step);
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
    int64_t heads = settings_of(call)->heads, features = last_dim(&node->shape);
    const ad_node *mask = given_mask(call);
    ad_operand visible = mask ? ad_dense(mask->data, &mask->shape, 3) : (ad_operand){0};
    ad_head head = {.queries = token_count(call, 0),
                    .keys = token_count(call, 1),
                    .depth = features / heads,
                    .input_step = last_dim(&ad_input(call, 0)->shape),
                    .output_step = features,
                    .out = output,
                    .shifts = saved->shifts,
                    .sums = saved->sums,
                    .kept = saved->kept,
                    .cotangent = cotangent,
                    .causal = settings_of(call)->causal,
                    .visible = visible.data,
                    .visible_step = visible.steps[1]};
    /* Rounding scales by all keys together, through which a hidden one would show. */
    head.gemm = mask || head.causal
                    ? tape->kernels->gemm
                    : ad_gemm_kernels_for(tape, head.queries, head.depth, head.keys);
    for (int role = 0; role < ROLES; role++) {
        int input = input_for(call, role);
        int64_t column = first_column(call, role);
        head.inputs[role] = ad_advance(tape, ad_input(call, input)->data, column);
        if (cotangent)
            head.gradients[role] = ad_advance(tape, saved->gradients[input], column);
    }
    int threads = ad_threads_for(tape, node->size * head.keys / 2);
    batch job = {tape, heads, tape->kernels->attention->scratch_count(&head), head,
                 .mask_step = visible.steps[0]};
    job.scratch = ad_tape_alloc(tape, threads * job.scratch_count * tape->element_size);
    if (job.scratch)
        ad_parallel(threads, node->shape.dims[0] * heads, run_heads, &job);
}

static void attention_forward(const ad_call *call, void *output)
{
    enum { MOST_KEPT = 4 << 20 }; /* more would leave the cache before the gradient needs them */
    const ad_tape *tape = call->tape;
    const ad_node *node = ad_output_node(call);
    int64_t count = node->size / last_dim(&node->shape) * settings_of(call)->heads;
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
        for (int i = 0; i < settings_of(call)->sources; i++)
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
    int heads = settings_of(call)->heads;
    int64_t features = ad_dim(call->output, -1);
    ad_tensor x = call->inputs[input_for(call, role)];
    x = ad_slice(x, -1, first_column(call, role), features);
    return ad_transpose(ad_reshape(x, AD_SHAPE(ad_dim(x, 0), -1, heads, features / heads)), 1, 2);
}

/* Nonzero where a query sees a key, in a shape that broadcasts to [rows, heads, queries, keys]. It
 * is absent if all do. */
static ad_tensor visibility(const ad_call *call)
{
    ad_tensor visible = given_mask(call) ? call->inputs[call->count - 1] : AD_NONE;
    if (ad_present(visible) && ad_shape_of(visible).rank == 3)
        visible = ad_unsqueeze(visible, 1);
    if (!settings_of(call)->causal)
        return visible;
    ad_tensor query = ad_cumsum(ad_full(call->tape, AD_SHAPE(token_count(call, 0), 1), 1), 0);
    ad_tensor key = ad_cumsum(ad_full(call->tape, AD_SHAPE(token_count(call, 1)), 1), 0);
    ad_tensor earlier = ad_greater(ad_shift(query, 1), key);
    return ad_present(visible) ? ad_mul(earlier, visible) : earlier;
}

/* Choices, unlike a sum or a product, also stop a score or a derivative that has overflowed. A row
 * with nothing visible is given scores of 0, since the softmax of -infinity is NaN. */
static ad_tensor masked_softmax(ad_tensor scores, ad_tensor visible)
{
    if (!ad_present(visible))
        return ad_softmax(scores);
    ad_tensor zero = ad_scalar(scores.tape, 0), sees = ad_sum(ad_abs(visible), -1);
    ad_tensor hidden = ad_where(sees, ad_scalar(scores.tape, -INFINITY), zero);
    return ad_where(visible, ad_softmax(ad_where(visible, scores, hidden)), zero);
}

static ad_tensor attention_definition(const ad_call *call)
{
    ad_tensor queries = by_head(call, 0), keys = by_head(call, 1);
    queries = ad_scale(queries, 1 / sqrt((double)ad_dim(queries, -1)));
    ad_tensor weights =
        masked_softmax(ad_matmul_transposed(queries, false, keys, true), visibility(call));
    ad_tensor mixed = ad_matmul(weights, by_head(call, 2));
    return ad_reshape(ad_transpose(mixed, 1, 2), ad_shape_of(call->output));
}

#define ATTENTION_OP(name, sources)                                                                \
    {                                                                                              \
        name, .constant_inputs = 1 << (sources), .shape = attention_shape,                         \
              .forward = attention_forward, .pull = attention_pull,                                \
              .definition = attention_definition                                                   \
    }

ad_tensor ad_masked_attention(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads,
                              ad_attention_mask mask)
{
    static const ad_op op = ATTENTION_OP("attention", ROLES);
    return ad_apply(&op, ROLES + ad_present(mask.visible),
                    (ad_tensor[]){queries, keys, values, mask.visible},
                    &(settings){heads, mask.causal, ROLES}, sizeof(settings));
}

ad_tensor ad_masked_self_attention(ad_tensor all, int heads, ad_attention_mask mask)
{
    static const ad_op op = ATTENTION_OP("self_attention", 1);
    return ad_apply(&op, 1 + ad_present(mask.visible), (ad_tensor[]){all, mask.visible},
                    &(settings){heads, mask.causal, 1}, sizeof(settings));
}

ad_tensor ad_attention(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads)
{
    return ad_masked_attention(queries, keys, values, heads, (ad_attention_mask){0});
}

ad_tensor ad_self_attention(ad_tensor all, int heads)
{
    return ad_masked_self_attention(all, heads, (ad_attention_mask){0});
}
