/* The ready-made fields for images. They use only public calls, as a user's would. */
#include <tapeflow/nn/vision.h>

enum { SHORT_SIDE = 8 }; /* of the U-Net's last level, and of the transformer's grid of patches */

static bool takes_images(const char *field, const nn_field_input *in)
{
    ad_shape shape = ad_shape_of(in->x);
    if (shape.rank != 4)
        ad_tape_fail(in->x.tape, "%s needs images [rows, height, width, channels], not %s", field,
                     ad_shape_format(shape).text);
    else if (in->settings->width < 1 || in->settings->depth < 1)
        ad_tape_fail(in->x.tape, "%s needs a width and a depth of at least 1", field);
    return ad_tape_ok(in->x.tape, NULL);
}

/* The most equal runs, up to 32, that have at least `least` of the channels each. */
static int runs_of(int64_t channels, int least)
{
    int runs = 32;
    while (runs > 1 && (channels % runs || channels / runs < least))
        runs--;
    return runs;
}

static ad_tensor embed_context(nn_scope *net, const nn_field_input *in, int64_t features)
{
    nn_activation activation = in->settings->activation;
    nn_field_input shared = *in;
    shared.known = AD_NONE; /* those flags enter beside their pixels */
    ad_tensor h =
        nn_activate(activation, nn_linear(net, "context0", nn_context(net, &shared), features));
    return nn_activate(activation, nn_linear(net, "context1", h, features));
}

/* Adds to the first features what the flags of known entries, laid out like the input, tell. With
 * none known that is nothing, so the other weights also serve a network that takes no flags. */
static ad_tensor with_known(nn_scope *net, ad_tensor features, ad_tensor known, int side)
{
    ad_shape shape = AD_SHAPE(ad_dim(features, -1), ad_dim(known, -1), side, side);
    return ad_add(features, ad_conv(known, nn_parameter(net, "known", shape, (nn_init){0}), AD_NONE,
                                    (ad_conv_options){.padding = {side / 2, side / 2}}));
}

/* [rows, features] as [rows, 1, 1, features]. */
static ad_tensor for_every_pixel(ad_tensor x)
{
    return ad_reshape(x, AD_SHAPE(ad_dim(x, 0), 1, 1, -1));
}

static ad_tensor crop_like(ad_tensor x, ad_tensor like)
{
    return ad_slice(ad_slice(x, 1, 0, ad_dim(like, 1)), 2, 0, ad_dim(like, 2));
}

static int64_t longer_side(ad_tensor x)
{
    return ad_dim(x, 1) > ad_dim(x, 2) ? ad_dim(x, 1) : ad_dim(x, 2);
}

/* Swaps the middle two of [rows * height, a, b, rest], which makes patches or undoes them. */
static ad_tensor regroup(ad_tensor x, int64_t lines, int64_t a, int64_t b, ad_shape result)
{
    return ad_reshape(ad_transpose(ad_reshape(x, AD_SHAPE(lines, a, b, -1)), 1, 2), result);
}

/* Pads images to whole patches, and makes each patch one pixel. */
static ad_tensor patches_of(ad_tensor x, int64_t side)
{
    if (side < 1 || side > longer_side(x))
        return ad_tape_fail(x.tape, "a patch's side must be from 1 to the image's, not %d",
                            (int)side);
    for (int axis = 1; axis <= 2; axis++)
        if (ad_dim(x, axis) % side)
            x = ad_pad(x, axis, 0, side - ad_dim(x, axis) % side);
    int64_t rows = ad_dim(x, 0), high = ad_dim(x, 1) / side, wide = ad_dim(x, 2) / side;
    return regroup(x, rows * high, side, wide, AD_SHAPE(rows, high, wide, -1));
}

static ad_tensor pixels_of(ad_tensor patches, int64_t side, ad_tensor image)
{
    int64_t rows = ad_dim(patches, 0), high = ad_dim(patches, 1), wide = ad_dim(patches, 2);
    return crop_like(
        regroup(patches, rows * high, wide, side, AD_SHAPE(rows, high * side, wide * side, -1)),
        image);
}

static ad_tensor known_patches(const nn_field_input *in, int64_t side)
{
    return patches_of(ad_reshape(in->known, ad_shape_of(in->x)), side);
}

/* ---- The U-Net ---- */

static const ad_conv_options same_size = {.padding = {1, 1}};
static const ad_conv_options half_size = {.stride = {2, 2}, .padding = {1, 1}};

typedef struct {
    const nn_settings *settings;
    ad_tensor context;
} unet;

/* A group of one channel would cancel the context that was added to it. */
static ad_tensor normalised(nn_scope *net, const char *name, ad_tensor x)
{
    return nn_group_norm(net, name, x, runs_of(ad_dim(x, -1), 4));
}

static ad_tensor residual_block(nn_scope *net, const unet *u, ad_tensor x, int64_t channels,
                                bool attends)
{
    nn_activation activation = u->settings->activation;
    ad_tensor h = nn_activate(activation, normalised(net, "norm0", x));
    h = nn_conv(net, "conv0", h, channels, 3, same_size);
    h = ad_add(h, for_every_pixel(nn_linear(net, "context", u->context, channels)));
    h = nn_activate(activation, normalised(net, "norm1", h));
    h = nn_dropout(net, "conv1", h, u->settings->dropout);
    h = nn_zero_conv(net, "conv1", h, channels, 3, same_size);
    h = ad_add(h, ad_dim(x, -1) == channels ? x : nn_linear(net, "skip", x, channels));
    if (!attends)
        return h;
    return ad_add(
        h, nn_attention(net, "attention", normalised(net, "norm2", h), runs_of(channels, 64)));
}

/* Takes x through this level and all below it. Each block on the way up is also given what one on
 * the way down was given or made, the last first. */
static ad_tensor unet_level(nn_scope *net, const unet *u, ad_tensor x, int level)
{
    int depth = u->settings->depth;
    int64_t channels = (level > 1 ? 2 : 1) * (int64_t)u->settings->width;
    bool attends = level == u->settings->attention_level;
    nn_scope *own = nn_child(net, "level%d", level);
    ad_tensor *skips = ad_tape_alloc(nn_tape(net), (depth + (size_t)1) * sizeof *skips);
    if (!skips)
        return x;
    skips[0] = x;
    for (int i = 0; i < depth; i++)
        x = skips[i + 1] = residual_block(nn_child(own, "down%d", i), u, x, channels, attends);
    if (longer_side(x) > SHORT_SIDE) {
        ad_tensor below = nn_conv(own, "shrink", x, channels, 3, half_size);
        below = ad_upsample(unet_level(net, u, below, level + 1), 2);
        x = nn_conv(own, "grow", crop_like(below, x), ad_dim(below, -1), 3, same_size);
    } else if (u->settings->attention_level > level || u->settings->attention_level < 0) {
        return ad_tape_fail(x.tape,
                            "unet: these images have levels 1 to %d, so no attention level %d",
                            level, u->settings->attention_level);
    } else {
        x = residual_block(nn_child(net, "middle0"), u, x, channels, true);
        x = residual_block(nn_child(net, "middle1"), u, x, channels, false);
    }
    for (int i = 0; i <= depth; i++)
        x = residual_block(nn_child(own, "up%d", i), u, ad_concat(x, skips[depth - i], -1),
                           channels, attends);
    return x;
}

ad_tensor nn_unet(nn_scope *net, const nn_field_input *in)
{
    if (!takes_images("unet", in))
        return in->x;
    const nn_settings *settings = in->settings;
    unet u = {settings, embed_context(net, in, 4 * (int64_t)settings->width)};
    int64_t side = settings->patch ? settings->patch : 1;
    ad_tensor x = patches_of(in->x, side), h = nn_conv(net, "in", x, settings->width, 3, same_size);
    if (ad_present(in->known))
        h = with_known(net, h, known_patches(in, side), 3);
    h = nn_activate(settings->activation, normalised(net, "norm", unet_level(net, &u, h, 1)));
    h = nn_zero_conv(net, "out", h, ad_dim(x, -1) * in->outputs, 3, same_size);
    return pixels_of(h, side, in->x);
}

/* ---- The diffusion transformer ---- */

/* Few tokens are quick, but a token must have room for all of its patch's values. */
static int64_t patch_side(const nn_field_input *in)
{
    int64_t side = 1, values = ad_dim(in->x, -1);
    while (side * SHORT_SIDE < longer_side(in->x) &&
           8 * side * side * values <= in->settings->width)
        side *= 2;
    return in->settings->patch ? in->settings->patch : side;
}

/* Adds a branch, through a gate that starts closed. */
static ad_tensor add_gated(nn_scope *net, const char *name, ad_tensor x, ad_tensor branch,
                           ad_tensor context)
{
    return ad_mul_add(branch, for_every_pixel(nn_zero_linear(net, name, context, ad_dim(x, -1))),
                      x);
}

static ad_tensor transformer_block(nn_scope *net, const nn_settings *settings, ad_tensor x,
                                   ad_tensor context)
{
    int64_t width = settings->width;
    ad_tensor h = nn_adaptive_layer_norm(net, "norm0", x, context);
    x = add_gated(net, "gate0", x, nn_attention(net, "attention", h, runs_of(width, 32)), context);
    h = nn_adaptive_layer_norm(net, "norm1", x, context);
    h = nn_activate(settings->activation, nn_linear(net, "up", h, 4 * width));
    h = nn_linear(net, "down", nn_dropout(net, "up", h, settings->dropout), width);
    return add_gated(net, "gate1", x, h, context);
}

ad_tensor nn_dit(nn_scope *net, const nn_field_input *in)
{
    if (!takes_images("dit", in))
        return in->x;
    const nn_settings *settings = in->settings;
    int64_t side = patch_side(in);
    ad_tensor context = embed_context(net, in, settings->width), h = patches_of(in->x, side);
    int64_t grid[] = {ad_dim(h, 1), ad_dim(h, 2)};
    h = ad_add(nn_linear(net, "in", h, settings->width),
               nn_parameter(net, "position", AD_SHAPE(grid[0], grid[1], settings->width),
                            (nn_init){.normal = 0.2}));
    if (ad_present(in->known))
        h = with_known(net, h, known_patches(in, side), 1);
    for (int i = 0; i < settings->depth; i++)
        h = transformer_block(nn_child(net, "block%d", i), settings, h, context);
    h = nn_zero_linear(net, "out", nn_adaptive_layer_norm(net, "norm", h, context),
                       side * side * ad_dim(in->x, -1) * in->outputs);
    return pixels_of(h, side, in->x);
}
