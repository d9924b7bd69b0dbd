/* What a tape holds. Only files under ad/ look inside. */
#ifndef AD_NODE_H
#define AD_NODE_H

#include "ad/kernels/kernels.h"
#include "ad/support.h"
#include <tapeflow/ad.h>

/* A parameter's values in another layout, such as packed for a product. */
typedef struct ad_layout {
    struct ad_layout *next;
    const void *key;
    void *data;
} ad_layout;

typedef struct ad_node {
    ad_call call;            /* call.output is the node's handle */
    const ad_tensor *inputs; /* all `call.count` of them, even if `call.inputs` is too short */
    const ad_op *op;
    size_t settings_size;
    ad_shape shape;
    int64_t size;
    void *data;
    void *saved;           /* what `forward` kept for the derivative, such as a slope; or NULL */
    struct ad_node *owner; /* of `data`: another node if this is a view */
    int holds;             /* while the recycler runs, the derivatives that live in `data` */
    bool bounded_slope;    /* `saved` is a function's slope, which is never infinite */
    bool watched;          /* derivatives are expected */

    bool is_parameter, gradient_written;
    void *gradient;
    ad_layout *layouts;
} ad_node;

enum { AD_SPARE_BUFFERS = 16 };

/* The state of a sweep that is not recorded: see recycler.h. */
typedef struct {
    bool running;
    uint64_t sweeps;   /* how many have started */
    size_t first;      /* the tensors from here on are the sweep's own */
    ad_node *deferred; /* the last op, which waits to learn where its result goes */
    int spare_count;
    struct {
        void *data;
        int64_t size;
    } spares[AD_SPARE_BUFFERS];
} ad_recycler;

struct ad_tape {
    ad_tape_options options;
    const ad_kernels *kernels;
    size_t element_size;
    const ad_gemm_kernels *rounded; /* NULL unless products may be rounded */
    ad_node **nodes;
    size_t count, capacity;
    uint32_t last_serial;
    ad_arena arena;
    size_t scratch_floor; /* where the arena returns to after the running `forward` */
    ad_arena layout_arena;
    size_t layout_extent; /* no node from here on has layouts */
    bool reuses_parameters;
    const ad_call *computing; /* whose `forward` is running, or NULL */
    bool values_read;         /* other than by an op of which they are an input: see replay.h */
    ad_recycler recycler;
    const ad_tape *held; /* for the checker: the run whose stopped values this one repeats */
    struct ad_onednn *onednn;
    bool failed;
    bool lacks_push; /* for the checker: it failed because an op has no forward rule */
    ad_error error;
};

/* The node behind a handle. NULL if it is absent or the tape has failed; a stale one fails it. */
static inline ad_node *ad_node_of(ad_tensor x)
{
    if (!x.tape || x.tape->failed)
        return NULL;
    if (x.index < x.tape->count && x.tape->nodes[x.index]->call.output.serial == x.serial)
        return x.tape->nodes[x.index];
    ad_tape_fail(x.tape, "a tensor was used after its tape was reset or rewound");
    return NULL;
}

static inline ad_node *ad_output_node(const ad_call *call)
{
    return call->tape->nodes[call->output.index];
}

/* For rules and `forward`, whose inputs are known to be valid. */
static inline const ad_node *ad_input(const ad_call *call, int input)
{
    return call->tape->nodes[call->inputs[input].index];
}

/* Whether the input, such as an index, has no derivative. */
static inline bool ad_is_constant_input(const ad_op *op, int input)
{
    return input < AD_MAX_INPUTS && op->constant_inputs >> input & 1;
}

static inline bool ad_same_shape(const ad_shape *a, const ad_shape *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->dims[axis] == b->dims[axis];
    return same;
}

/* The address `count` elements after `data`. */
static inline void *ad_advance(const ad_tape *tape, const void *data, int64_t count)
{
    return (char *)data + count * (int64_t)tape->element_size;
}

static inline ad_tensor ad_handle(ad_tape *tape, const ad_node *node)
{
    return node ? node->call.output : (ad_tensor){tape, UINT32_MAX, 0};
}

/* ---- tape.c ---- */

/* A new node with no inputs, shape or data yet, and room for settings after it. Or NULL. */
ad_node *ad_push_node(ad_tape *tape, const ad_op *op, size_t settings_size);

/* Checks a new node's shape and sets its size. Returns it, or NULL if the tape has failed. */
ad_node *ad_size_node(ad_node *node);

/* The parameter's layout for a key, which is any address of the caller's. It starts with no data,
 * and `*found` says whether it was asked for before. NULL if out of memory. */
ad_layout *ad_find_layout(ad_node *parameter, const void *key, bool *found);

/* Memory for a layout's data. It lasts as long as the parameter, however the tape is rewound. */
void *ad_layout_alloc(ad_tape *tape, size_t bytes);

/* ---- tensor.c ---- */

/* A constant whose values are already in the tape's memory. */
ad_tensor ad_constant_at(ad_tape *tape, ad_shape shape, const void *values);

/* ---- apply.c ---- */

/* Records an op without running it. The caller sets the node's data. */
ad_node *ad_record(const ad_op *op, int count, const ad_tensor *inputs, const void *settings,
                   size_t settings_size);

/* Runs a recorded op into `output`. */
void ad_run(ad_node *node, void *output, bool accumulate);

/* Runs the deferred op, if there is one. */
void ad_settle(ad_tape *tape);

/* For `forward`: memory that stays with the node as `saved`. Take it before any scratch. */
void *ad_save(const ad_call *call, size_t bytes);

/* Resolves a negative axis. One that x lacks fails the tape in the op's name, and gives -1. */
int ad_resolve_axis(const char *op, ad_tensor x, int axis);

/* Widens `shape` to what it and `other` broadcast to. False if they do not. */
bool ad_broadcast_shapes(ad_shape *shape, const ad_shape *other);

/* ---- ops/ ---- */

/* Whether the node is a view through which derivatives pass unchanged. */
bool ad_only_relabels(const ad_node *node);

/* For `forward`: fails the tape unless the call's last input holds whole numbers below `count`. */
bool ad_check_indices(const ad_call *call, int64_t count);

/* The one op that may have more than AD_MAX_INPUTS inputs. */
extern const ad_op ad_concat_op;

/* ad_sum_to(ad_mul(a, b), shape), in one pass where it can be. */
ad_tensor ad_dot_to(ad_tensor a, ad_tensor b, ad_shape shape);

#endif
