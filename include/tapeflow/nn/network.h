/* Time-dependent vector fields: how a user writes one, and the ready-made ones. */
#ifndef TAPEFLOW_NN_NETWORK_H
#define TAPEFLOW_NN_NETWORK_H

#include <tapeflow/nn/layers.h>

TAPEFLOW_BEGIN_API

/* Sizes for a field to read. The ready-made fields say what each means to them. */
typedef struct {
    int width, depth;
    nn_activation activation;
    int time_features;    /* sines and cosines of t, beside t itself */
    int fourier_features; /* sines and cosines of random projections of x and t */
    double fourier_scale;
    double dropout;
    int patch;           /* for nn_unet() and nn_dit() */
    int attention_level; /* for nn_unet() */
    int skip; /* unless 0, nn_mlp() and nn_resmlp() add x times a gain that depends on the time */
} nn_settings;

/* What a field is given. New members only ever go at the end. */
typedef struct {
    ad_tensor t; /* [rows, 1] */
    ad_tensor x; /* [rows, d], or [rows, height, width, channels]; absent with tokens alone */
    ad_tensor condition; /* [rows, conditions], or absent */
    ad_tensor label;     /* [rows], from 0 to `classes`, which means "no class"; or absent */
    ad_tensor end_time;  /* [rows, 1] for a field that is averaged from t to then, or absent */
    int classes;
    int outputs; /* how many fields are wanted, side by side on the last axis */
    const nn_settings *settings;
    void *user;
    ad_tensor tokens; /* [rows, length] of whole numbers from 0 to `vocabulary`, or absent */
    ad_tensor known;  /* [rows, entries]: 1 where an entry is given and not noisy; or absent */
    int vocabulary;
    int64_t output_size; /* how many numbers a row of the result has */
} nn_field_input;

/* Returns x's shape, with the last axis `outputs` times as long; or if the network sets its own
 * `output_size`, any shape [rows, ...] with that many numbers a row. Rows must not be mixed, and
 * the result must depend only on the input and the parameters: unless a field reads a tensor's
 * values, a solver calls it once and then replays its ops. */
typedef ad_tensor (*nn_field)(nn_scope *net, const nn_field_input *in);

/* A field, and the inputs that it takes. Only `field` and `sample` must be set. */
typedef struct {
    nn_field field;
    ad_shape sample; /* of one row of x */
    int conditions, classes;
    int outputs; /* 0 means 1 */
    bool has_end_time;
    nn_settings settings;
    void *user;
    int tokens, vocabulary; /* with tokens, `sample` may be left empty */
    int known;              /* the entries that a row can mark as known */
    int64_t output_size;    /* 0 means `outputs` times the size of `sample` */
} nn_network;

/* nn_params_create() for a network. */
nn_params *nn_network_init(const nn_network *network, ad_dtype dtype, uint64_t seed,
                           ad_error *error);

/* Calls the field and checks the shape of its result. The caller sets the tensors of `in`, and the
 * network supplies the rest. */
ad_tensor nn_network_apply(const nn_network *network, nn_scope *net, nn_field_input in);

/* nn_check() of the field on random inputs, and ad_check() of its derivatives in "x" and "t". */
bool nn_network_check(const nn_network *network, const nn_params *params,
                      const ad_check_options *options, ad_error *error);

/* Everything but x as one tensor [rows, k]: t and its time features, the same for the time left
 * until end_time, the condition, an embedding `label` of 16 features, which entries are known, and
 * for each token an embedding `tokens` of 16 features that is that position's own. */
ad_tensor nn_context(nn_scope *net, const nn_field_input *in);

/* `depth` hidden layers of `width`, on x, its Fourier features and nn_context(). */
ad_tensor nn_mlp(nn_scope *net, const nn_field_input *in);

/* The same inputs, then `depth` residual blocks of layer norm and two layers of `width`. */
ad_tensor nn_resmlp(nn_scope *net, const nn_field_input *in);

TAPEFLOW_END_API

#endif
