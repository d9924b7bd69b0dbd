/* Layers. Each finds its parameters under `name`, with PyTorch's names, shapes and first values.
 * Features are on the last axis. */
#ifndef TAPEFLOW_NN_LAYERS_H
#define TAPEFLOW_NN_LAYERS_H

#include <tapeflow/nn/params.h>

TAPEFLOW_BEGIN_API

/* x [..., in] to [..., outputs], with `weight` [outputs, in] and `bias`. */
ad_tensor nn_linear(nn_scope *net, const char *name, ad_tensor x, int64_t outputs);

/* The same, starting at zero: for the last layer of a network or of a residual branch. */
ad_tensor nn_zero_linear(nn_scope *net, const char *name, ad_tensor x, int64_t outputs);

/* ad_layer_norm() with epsilon 1e-5, then a learned `weight` and `bias`. */
ad_tensor nn_layer_norm(nn_scope *net, const char *name, ad_tensor x);

/* ad_rms_norm() with epsilon 1e-5, then a learned `weight`. */
ad_tensor nn_rms_norm(nn_scope *net, const char *name, ad_tensor x);

/* Rows of a learned table `weight` [count, features]: indices [...] to [..., features]. */
ad_tensor nn_embedding(nn_scope *net, const char *name, ad_tensor indices, int64_t count,
                       int64_t features);

/* In training, zeroes each element with this probability (to 16 bits) and scales the rest to keep
 * the mean. Otherwise x. The name keys the draws. */
ad_tensor nn_dropout(nn_scope *net, const char *name, ad_tensor x, double probability);

/* x (1 + scale) + shift, where one linear layer that starts at zero makes both from `context`
 * [rows, k]. x is [rows, ..., features]. */
ad_tensor nn_film(nn_scope *net, const char *name, ad_tensor x, ad_tensor context);

/* nn_film() of ad_layer_norm(x). */
ad_tensor nn_adaptive_layer_norm(nn_scope *net, const char *name, ad_tensor x, ad_tensor context);

/* t [rows, 1] to [rows, features]: sines, then cosines, of angular frequencies spaced
 * geometrically from 1 to 30, which suit t in [0, 1]. `features` is even. */
ad_tensor nn_time_features(ad_tensor t, int64_t features);

/* x [..., in] to [..., features]: sines, then cosines, of frozen normal projections `frequencies`
 * [features / 2, in], whose standard deviation is `scale`. `features` is even. */
ad_tensor nn_fourier_features(nn_scope *net, const char *name, ad_tensor x, int64_t features,
                              double scale);

/* All zeros are the defaults. */
typedef struct {
    int levels;   /* of grids, each with cells half as wide as the last; 12 */
    int features; /* at each corner of a cell; 4 */
    int bits;     /* a level's corners share 2^bits entries; 13 */
    double cell;  /* the side of the first level's cells; 1 */
} nn_grid;

/* Points x [..., in] of 1 to 4 coordinates to [..., levels * features]. Each level hashes the
 * corners of a point's cell into `weight` [levels, 2^bits, features], and interpolates between
 * them. The first derivative in x is continuous. The table starts near zero. */
ad_tensor nn_hashed_grid(nn_scope *net, const char *name, ad_tensor x, nn_grid grid);

/* NN_SILU, NN_GELU and so on: one for each row of AD_ACTIVATIONS. */
#define NN_NUMBER_ACTIVATION(ID, name, smooth) NN_##ID,
typedef enum { AD_ACTIVATIONS(NN_NUMBER_ACTIVATION) NN_ACTIVATION_COUNT } nn_activation;
#undef NN_NUMBER_ACTIVATION

/* Their names in that order, and then NULL. */
extern const char *const nn_activation_names[];

/* "silu", "gelu" and so on; NULL if there is no such activation. */
const char *nn_activation_name(nn_activation activation);

/* Whether it has derivatives of every order everywhere. */
bool nn_activation_is_smooth(nn_activation activation);

/* Applies the activation. */
ad_tensor nn_activate(nn_activation activation, ad_tensor x);

TAPEFLOW_END_API

#endif
