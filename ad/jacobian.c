#include "ad/walk.h"

/* Zeros like x, but for a 1 at `index` if x has such an element. */
static ad_tensor unit_like(ad_tensor x, int64_t index)
{
    ad_tensor unit = ad_full(x.tape, ad_shape_of(x), 0);
    void *data = (void *)ad_data(unit);
    if (data && index >= 0 && index < ad_size(x))
        ad_store(x.tape->options.dtype, data, index, 1);
    return unit;
}

/* Copies x to every `step`-th element of `to`. */
static void scatter(ad_tensor x, void *to, int64_t step)
{
    void *from = (void *)ad_data(x);
    if (from)
        ad_walk(x.tape, AD_COPY, &AD_SHAPE(ad_size(x)), 2,
                (ad_operand[]){{to, {step}}, {from, {1}}});
}

ad_tensor ad_jacobian(ad_tensor y, int count, const ad_tensor *inputs)
{
    int64_t rows = ad_size(y), cols = 0;
    for (int i = 0; i < count && ad_tape_given(y.tape, inputs, "inputs"); i++)
        cols += ad_size(inputs[i]);
    ad_tape *tape = y.tape;
    void *matrix;
    ad_tensor jacobian = ad_empty(tape, AD_SHAPE(rows, cols), &matrix);
    ad_tensor *parts = matrix ? ad_tape_alloc(tape, count * sizeof *parts) : NULL;
    if (!parts)
        return jacobian;

    ad_mark mark = ad_tape_mark(tape);
    for (int64_t line = 0; line < (rows <= cols ? rows : cols) && !tape->failed; line++) {
        int64_t offset = 0;
        if (rows <= cols) {
            ad_vjp(y, unit_like(y, line), count, inputs, parts);
            for (int i = 0; i < count; offset += ad_size(inputs[i++]))
                scatter(parts[i], ad_advance(tape, matrix, line * cols + offset), 1);
        } else {
            for (int i = 0; i < count; offset += ad_size(inputs[i++]))
                parts[i] = unit_like(inputs[i], line - offset);
            scatter(ad_jvp_constant(y, count, inputs, parts), ad_advance(tape, matrix, line), cols);
        }
        ad_tape_rewind(tape, mark);
    }
    return jacobian;
}
