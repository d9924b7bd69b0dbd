/* The ready-made fields for tables. They use only public calls, as a user's would. */
#include <tapeflow/nn/network.h>

enum { EMBEDDING_FEATURES = 16 };

static ad_tensor with_time_features(ad_tensor t, int features)
{
    return features > 0 ? ad_concat(t, nn_time_features(t, features), -1) : t;
}

static ad_tensor time_context(const nn_field_input *in)
{
    int features = in->settings->time_features;
    ad_tensor context = with_time_features(in->t, features);
    if (!ad_present(in->end_time))
        return context;
    return ad_concat(context, with_time_features(ad_sub(in->end_time, in->t), features), -1);
}

/* Each position has its own stretch of one table. */
static ad_tensor token_features(nn_scope *net, const nn_field_input *in)
{
    int64_t length = ad_dim(in->tokens, 1), each = in->vocabulary + 1;
    if (length * each > 1 << 24) /* float32 would round the places */
        return ad_tape_fail(nn_tape(net),
                            "the tokens' positions and vocabulary make over 2^24 embeddings");
    ad_tensor ends = ad_cumsum(ad_full(nn_tape(net), AD_SHAPE(length), (double)each), 0);
    ad_tensor places = ad_add(in->tokens, ad_shift(ends, (double)-each));
    return ad_flatten(nn_embedding(net, "tokens", places, length * each, EMBEDDING_FEATURES));
}

ad_tensor nn_context(nn_scope *net, const nn_field_input *in)
{
    ad_tensor context = ad_concat(time_context(in), in->condition, -1);
    if (ad_present(in->label))
        context = ad_concat(
            context, nn_embedding(net, "label", in->label, in->classes + 1, EMBEDDING_FEATURES),
            -1);
    context = ad_concat(context, in->known, -1);
    return ad_present(in->tokens) ? ad_concat(context, token_features(net, in), -1) : context;
}

static ad_tensor all_features(nn_scope *net, const nn_field_input *in)
{
    const nn_settings *settings = in->settings;
    ad_tensor x = ad_present(in->x) ? ad_flatten(in->x) : AD_NONE, features = x;
    if (settings->fourier_features > 0)
        features =
            ad_concat(x,
                      nn_fourier_features(net, "fourier", ad_concat(x, in->t, -1),
                                          settings->fourier_features, settings->fourier_scale),
                      -1);
    return ad_concat(features, nn_context(net, in), -1);
}

/* Whether the result is fields in the shape of x, side by side. */
static bool is_like_x(const nn_field_input *in)
{
    return ad_present(in->x) &&
           (!in->output_size || in->output_size * ad_dim(in->x, 0) == ad_size(in->x) * in->outputs);
}

static int64_t output_count(const nn_field_input *in)
{
    return is_like_x(in) ? ad_size(in->x) / ad_dim(in->x, 0) * in->outputs : in->output_size;
}

static ad_tensor shaped_like_x(ad_tensor flat, const nn_field_input *in)
{
    ad_shape shape = ad_shape_of(in->x);
    if (shape.rank > 0)
        shape.dims[shape.rank - 1] *= in->outputs;
    return ad_reshape(flat, shape);
}

/* The skip lets a network that is narrower than x take the noise out of every coordinate. */
static ad_tensor result_of(nn_scope *net, ad_tensor flat, const nn_field_input *in)
{
    if (!is_like_x(in))
        return in->settings->skip ? ad_tape_fail(nn_tape(net), "a skip needs a result like x")
                                  : flat;
    if (!in->settings->skip)
        return shaped_like_x(flat, in);
    ad_tensor gains = nn_zero_linear(net, "skip", time_context(in), output_count(in)), x = in->x;
    for (int i = 1; i < in->outputs; i++)
        x = ad_concat(x, in->x, -1);
    return shaped_like_x(ad_mul_add(gains, ad_flatten(x), flat), in);
}

static ad_tensor hidden_layer(nn_scope *net, const char *name, ad_tensor h,
                              const nn_settings *settings)
{
    h = nn_activate(settings->activation, nn_linear(net, name, h, settings->width));
    return nn_dropout(net, name, h, settings->dropout);
}

ad_tensor nn_mlp(nn_scope *net, const nn_field_input *in)
{
    ad_tensor h = all_features(net, in);
    for (int i = 0; i < in->settings->depth; i++) {
        char name[32];
        snprintf(name, sizeof name, "layer%d", i);
        h = hidden_layer(net, name, h, in->settings);
    }
    return result_of(net, nn_linear(net, "out", h, output_count(in)), in);
}

ad_tensor nn_resmlp(nn_scope *net, const nn_field_input *in)
{
    const nn_settings *settings = in->settings;
    ad_tensor h = nn_linear(net, "in", all_features(net, in), settings->width);
    for (int i = 0; i < settings->depth; i++) {
        nn_scope *block = nn_child(net, "block%d", i);
        ad_tensor branch = hidden_layer(block, "up", nn_layer_norm(block, "norm", h), settings);
        h = ad_add(h, nn_linear(block, "down", branch, settings->width));
    }
    /* No norm here: the field must be free to grow with x. */
    return result_of(net, nn_zero_linear(net, "out", h, output_count(in)), in);
}
