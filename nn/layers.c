#include "ad/support.h"
#include "nn/store.h"
#include <math.h>
#include <tapeflow/nn/layers.h>

static const double norm_epsilon = 1e-5;

static ad_tensor linear(nn_scope *net, const char *name, ad_tensor x, int64_t outputs, double gain)
{
    int64_t inputs = ad_dim(x, -1);
    nn_init init = {.uniform = gain / sqrt((double)inputs)};
    return ad_linear(x, nn_member(net, name, "weight", AD_SHAPE(outputs, inputs), init),
                     nn_member(net, name, "bias", AD_SHAPE(outputs), init));
}

ad_tensor nn_linear(nn_scope *net, const char *name, ad_tensor x, int64_t outputs)
{
    return linear(net, name, x, outputs, 1);
}

ad_tensor nn_zero_linear(nn_scope *net, const char *name, ad_tensor x, int64_t outputs)
{
    return linear(net, name, x, outputs, 0);
}

static ad_tensor per_feature(nn_scope *net, const char *name, const char *member, ad_tensor x,
                             double first_value)
{
    return nn_member(net, name, member, AD_SHAPE(ad_dim(x, -1)), (nn_init){.mean = first_value});
}

ad_tensor nn_layer_norm(nn_scope *net, const char *name, ad_tensor x)
{
    return ad_mul_add(ad_layer_norm(x, norm_epsilon), per_feature(net, name, "weight", x, 1),
                      per_feature(net, name, "bias", x, 0));
}

ad_tensor nn_rms_norm(nn_scope *net, const char *name, ad_tensor x)
{
    return ad_mul(ad_rms_norm(x, norm_epsilon), per_feature(net, name, "weight", x, 1));
}

ad_tensor nn_embedding(nn_scope *net, const char *name, ad_tensor indices, int64_t count,
                       int64_t features)
{
    ad_tensor table =
        nn_member(net, name, "weight", AD_SHAPE(count, features), (nn_init){.normal = 1});
    return ad_gather(table, 0, indices);
}

ad_tensor nn_dropout(nn_scope *net, const char *name, ad_tensor x, double probability)
{
    if (!ad_tape_given(x.tape, net, "net"))
        return x;
    if (!(probability >= 0 && probability < 1))
        return ad_tape_fail(net->tape, "dropout: the probability %g is not in [0, 1)", probability);
    nn_name full_name;
    if (!net->training || probability == 0 || !nn_full_name(net, name, "dropout", full_name))
        return x;
    ad_stream stream = ad_stream_named(net->seed, full_name, net->rows.step);
    /* The first axis may hold several entries per row of the batch. */
    int64_t first = net->rows.first * (ad_dim(x, 0) / net->rows.count);
    return ad_mul(x, ad_dropout_mask(net->tape, stream, first, ad_shape_of(x), probability));
}

ad_tensor nn_film(nn_scope *net, const char *name, ad_tensor x, ad_tensor context)
{
    int64_t features = ad_dim(x, -1);
    ad_shape shape = ad_shape_of(x);
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = axis == shape.rank - 1 ? 2 * features : 1;
    ad_tensor both = ad_reshape(nn_zero_linear(net, name, context, 2 * features), shape);
    return ad_mul_add(x, ad_shift(ad_slice(both, -1, 0, features), 1),
                      ad_slice(both, -1, features, features));
}

ad_tensor nn_adaptive_layer_norm(nn_scope *net, const char *name, ad_tensor x, ad_tensor context)
{
    return nn_film(net, name, ad_layer_norm(x, norm_epsilon), context);
}

static ad_tensor sines_and_cosines(ad_tensor angles, int64_t features)
{
    if (features % 2)
        return ad_tape_fail(angles.tape, "sines and cosines come in pairs, so not %lld of them",
                            (long long)features);
    return ad_concat(ad_sin(angles), ad_cos(angles), -1);
}

ad_tensor nn_time_features(ad_tensor t, int64_t features)
{
    int64_t count = (features + 1) / 2;
    void *values;
    ad_tensor frequencies = ad_empty(t.tape, AD_SHAPE(count), &values);
    double frequency = 1, ratio = count > 1 ? pow(30, 1.0 / (double)(count - 1)) : 1;
    for (int64_t i = 0; values && i < count; i++) {
        ad_store(ad_tape_settings(t.tape).dtype, values, i, frequency);
        frequency *= ratio;
    }
    return sines_and_cosines(ad_mul(t, frequencies), features);
}

ad_tensor nn_fourier_features(nn_scope *net, const char *name, ad_tensor x, int64_t features,
                              double scale)
{
    ad_tensor frequencies =
        nn_member(net, name, "frequencies", AD_SHAPE((features + 1) / 2, ad_dim(x, -1)),
                  (nn_init){.normal = scale, .frozen = true});
    return sines_and_cosines(ad_linear(x, frequencies, AD_NONE), features);
}
