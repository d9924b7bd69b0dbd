/* Where a flow's points live. A state is a list of blocks, each in a space of its own. */
#ifndef TAPEFLOW_FLOWS_SPACE_H
#define TAPEFLOW_FLOWS_SPACE_H

#include <tapeflow/nn/params.h>

TAPEFLOW_BEGIN_API

typedef struct flow_space flow_space;

/* `size` consecutive entries of each row. */
typedef struct {
    const flow_space *space;
    int size;
    int vocabulary;   /* of tokens, which are whole numbers below it; 0 for any other space */
    const void *user; /* for a space of your own */
} flow_block;

/* Real numbers, from a standard normal source. */
extern const flow_space flow_flat;

/* Unit vectors, from a uniform source: a size of 3 is the ordinary sphere. Rows are normalised. */
extern const flow_space flow_sphere;

/* Angles in radians, from a uniform source. Results lie from -pi to pi. */
extern const flow_space flow_torus;

/* Tokens that each start as the mask, which is the number `vocabulary`, or as a uniform draw. */
extern const flow_space flow_masked_tokens;
extern const flow_space flow_uniform_tokens;

/* A place on the path, for some rows. The tensors are [rows, 1]. */
typedef struct {
    ad_tensor t;
    ad_tensor alpha;  /* the weight of x1, or the share of the way to it: it goes from 0 to 1 */
    ad_tensor beta;   /* the weight of x0, where the two can be added; absent if 1 - alpha */
    ad_stream stream; /* for a random path, to draw from `first_row` onwards */
    int64_t first_row;
} flow_moment;

/* A space is written with ops, on points [rows, size]. Velocities and divergences then follow by
 * forward mode. Its functions are called from several threads at once. */
struct flow_space {
    const char *name;

    /* The source's law: rows `first_row` onwards of its draws, in this shape. */
    ad_tensor (*draw)(const flow_block *block, ad_tape *tape, ad_stream stream, int64_t first_row,
                      ad_shape shape);
    /* Its log-density [rows, 1], or that of each entry if the space is `separable`. Densities are
     * per unit of the coordinates' own length, area or volume. NULL if there is none. */
    ad_tensor (*log_density)(const flow_block *block, ad_tensor x);

    /* The point between x0 and x1 at that moment. */
    ad_tensor (*interpolate)(const flow_block *block, ad_tensor x0, ad_tensor x1,
                             const flow_moment *at);

    /* Each of the rest may be NULL, for what flat space does. */

    /* The cost of transport, [..., 1], between points whose leading axes broadcast. */
    ad_tensor (*square_distance)(const flow_block *block, ad_tensor a, ad_tensor b);
    /* The nearest point of the space. A solver's step is a step in the coordinates, then this. */
    ad_tensor (*project)(const flow_block *block, ad_tensor x);
    /* The orthogonal projection of v on the tangent space at x. */
    ad_tensor (*tangent)(const flow_block *block, ad_tensor x, ad_tensor v);
    /* What the network is given in place of x: [rows, size * features_per_entry]. */
    ad_tensor (*features)(const flow_block *block, ad_tensor x);
    int features_per_entry;

    bool separable; /* each entry is a point by itself, so a row can know some and not others */
    bool masks;     /* tokens start as the mask, so any other token is already x1's */
};

TAPEFLOW_END_API

#endif
