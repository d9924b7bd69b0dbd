/* A tape's life, memory and error. */
#include "ad/node.h"
#include "ad/onednn.h"
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MOST_ELEMENTS (INT64_C(1) << 40)

ad_tape *ad_tape_create(const ad_tape_options *options, ad_error *error)
{
    ad_tape_options chosen = options ? *options : (ad_tape_options){0};
    const ad_kernels *kernels = ad_kernels_select(&chosen.tier, chosen.dtype, error);
    if (!kernels)
        return NULL;
    if (chosen.bfloat16 && chosen.dtype != AD_F32) {
        ad_fail(error, "bfloat16 products need float32 tensors");
        return NULL;
    }
    if (chosen.bfloat16 && !ad_onednn_check_bfloat16(error))
        return NULL;
    if (chosen.threads < 1)
        chosen.threads = ad_default_threads();
    const char *trap = getenv("TAPEFLOW_TRAP_NAN");
    chosen.trap_nan |= trap && strcmp(trap, "1") == 0;

    ad_tape *tape = ad_allocate(sizeof *tape); /* aligned, so that threads share no cache line */
    if (!tape) {
        ad_fail_as(error, AD_ERROR_MEMORY, "out of memory for a tape");
        return NULL;
    }
    *tape = (ad_tape){chosen, kernels, ad_dtype_size(chosen.dtype)};
    ad_allow_rounding(tape, true);
    return tape;
}

void ad_tape_free(ad_tape *tape)
{
    if (!tape)
        return;
    ad_onednn_free(tape->onednn);
    ad_arena_free(&tape->arena);
    ad_arena_free(&tape->layout_arena);
    free(tape->nodes);
    free(tape);
}

void ad_tape_reset(ad_tape *tape)
{
    ad_tape_rewind(tape, (ad_mark){0, 0});
    if (tape)
        tape->failed = false;
}

ad_mark ad_tape_mark(ad_tape *tape)
{
    if (!tape)
        return (ad_mark){0, 0};
    ad_settle(tape); /* or a waiting op's values would come to lie beyond the mark */
    return (ad_mark){tape->count, tape->arena.position};
}

void ad_tape_rewind(ad_tape *tape, ad_mark mark)
{
    if (!tape || mark.tensors > tape->count || mark.bytes > tape->arena.position) {
        ad_tape_fail(tape, "a mark was used after its tape was reset or rewound past it");
        return;
    }
    if (mark.tensors < tape->layout_extent) {
        for (size_t i = 0; i < mark.tensors; i++)
            tape->nodes[i]->layouts = NULL;
        ad_arena_rewind(&tape->layout_arena, 0);
        tape->layout_extent = 0;
    }
    tape->count = mark.tensors;
    tape->recycler.spare_count = 0;
    tape->recycler.deferred = NULL;
    ad_arena_rewind(&tape->arena, mark.bytes);
}

ad_tape_options ad_tape_settings(const ad_tape *tape)
{
    return tape ? tape->options : (ad_tape_options){0};
}

void ad_expect_reuse(ad_tape *tape, bool expected)
{
    tape->reuses_parameters = expected;
}

void ad_allow_rounding(ad_tape *tape, bool allowed)
{
    const ad_tape_options *options = &tape->options;
    bool rounds = allowed && options->mixed && options->dtype == AD_F32;
    tape->rounded = rounds ? ad_rounded_kernels(options->tier) : NULL;
}

int64_t ad_elements_since(const ad_tape *tape, ad_mark mark)
{
    int64_t elements = 0;
    for (size_t i = mark.tensors; i < tape->count; i++)
        elements += tape->nodes[i]->owner == tape->nodes[i] ? tape->nodes[i]->size : 0;
    return elements;
}

bool ad_tape_ok(const ad_tape *tape, ad_error *error)
{
    return ad_given(tape, "tape", error) &&
           (!tape->failed ||
            (error && ad_fail_as(error, tape->error.kind, "%s", tape->error.message)));
}

static void fail_once(ad_tape *tape, ad_error_kind kind, const char *format, va_list arguments)
{
    if (tape && !tape->failed) {
        ad_fail_with_list(&tape->error, kind, format, arguments);
        tape->failed = true;
    }
}

ad_tensor ad_tape_fail(ad_tape *tape, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_once(tape, AD_ERROR_ARGUMENT, format, arguments);
    va_end(arguments);
    return ad_handle(tape, NULL);
}

ad_tensor ad_tape_fail_as(ad_tape *tape, ad_error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_once(tape, kind, format, arguments);
    va_end(arguments);
    return ad_handle(tape, NULL);
}

bool ad_tape_given(ad_tape *tape, const void *argument, const char *name)
{
    if (!argument && tape && !tape->failed) {
        ad_fail_null(&tape->error, name);
        tape->failed = true;
    }
    return argument != NULL;
}

static void *take(ad_tape *tape, ad_arena *arena, size_t bytes)
{
    void *memory = ad_arena_take(arena, bytes);
    if (!memory)
        ad_tape_fail_as(tape, AD_ERROR_MEMORY, "out of memory: the tape needs %zu bytes more",
                        bytes);
    return memory;
}

void *ad_tape_alloc(ad_tape *tape, size_t bytes)
{
    return tape ? take(tape, &tape->arena, bytes) : NULL;
}

void *ad_layout_alloc(ad_tape *tape, size_t bytes)
{
    return take(tape, &tape->layout_arena, bytes);
}

ad_layout *ad_find_layout(ad_node *parameter, const void *key, bool *found)
{
    *found = true;
    for (ad_layout *layout = parameter->layouts; layout; layout = layout->next)
        if (layout->key == key)
            return layout;
    *found = false;
    ad_tape *tape = parameter->call.tape;
    ad_layout *layout = ad_layout_alloc(tape, sizeof *layout);
    if (!layout)
        return NULL;
    *layout = (ad_layout){parameter->layouts, key, NULL};
    parameter->layouts = layout;
    if (tape->layout_extent <= parameter->call.output.index)
        tape->layout_extent = parameter->call.output.index + 1;
    return layout;
}

/* The number of elements, or 0 if no tensor can have this shape. */
static int64_t checked_size(const ad_shape *shape)
{
    int64_t size = shape->rank >= 0 && shape->rank <= AD_MAX_RANK;
    for (int axis = 0; size && axis < shape->rank; axis++)
        if (shape->dims[axis] < 1 || __builtin_mul_overflow(size, shape->dims[axis], &size))
            return 0;
    return size <= MOST_ELEMENTS ? size : 0;
}

static bool make_room(ad_tape *tape)
{
    if (tape->count < tape->capacity)
        return true;
    size_t capacity = tape->capacity ? 2 * tape->capacity : 1024;
    ad_node **nodes =
        capacity < UINT32_MAX ? realloc(tape->nodes, capacity * sizeof(void *)) : NULL;
    if (!nodes) {
        ad_tape_fail_as(tape, AD_ERROR_MEMORY, "out of memory: the tape has %zu tensors",
                        tape->count);
        return false;
    }
    tape->nodes = nodes;
    tape->capacity = capacity;
    return true;
}

ad_node *ad_push_node(ad_tape *tape, const ad_op *op, size_t settings_size)
{
    bool room = tape && !tape->failed && make_room(tape);
    ad_node *node = room ? ad_tape_alloc(tape, sizeof *node + settings_size) : NULL;
    if (!node)
        return NULL;
    /* Field by field, since clearing the whole node would cost as much as a small op. */
    node->call.tape = tape;
    node->call.dtype = tape->options.dtype;
    node->call.count = node->holds = node->shape.rank = 0;
    node->call.output = (ad_tensor){tape, (uint32_t)tape->count, ++tape->last_serial};
    node->call.factor = NULL;
    node->inputs = node->call.inputs;
    node->op = op;
    node->settings_size = settings_size;
    node->data = node->saved = node->gradient = NULL;
    node->owner = node;
    node->bounded_slope = node->watched = node->is_parameter = node->gradient_written = false;
    node->layouts = NULL;
    tape->nodes[tape->count++] = node;
    return node;
}

ad_node *ad_size_node(ad_node *node)
{
    node->size = checked_size(&node->shape);
    if (node->size == 0)
        ad_tape_fail(node->call.tape, "%s: no tensor can have the shape %s", node->op->name,
                     ad_shape_format(node->shape).text);
    return node->call.tape->failed ? NULL : node;
}

void ad_tape_print(const ad_tape *tape, FILE *stream)
{
    enum { SHOWN = 4 };
    for (size_t i = 0; tape && i < tape->count; i++) {
        const ad_node *node = tape->nodes[i];
        fprintf(stream, "%%%zu = %s(", i, node->op->name);
        for (int input = 0; input < node->call.count; input++)
            fprintf(stream, "%s%%%u", input ? ", " : "", node->inputs[input].index);
        fprintf(stream, ") %s", ad_shape_format(node->shape).text);
        for (int64_t j = 0; node->data && j < node->size && j < SHOWN; j++)
            fprintf(stream, " %.6g", ad_load(node->call.dtype, node->data, j));
        fputs(node->size > SHOWN ? " ...\n" : "\n", stream);
    }
    ad_error error;
    if (!ad_tape_ok(tape, &error))
        fprintf(stream, "failed: %s\n", error.message);
}
