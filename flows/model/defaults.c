/* The recipe that suits the data, when the user does not say. */
#include "flows/model/model.h"
#include <tapeflow/flows/transport.h>

#define CHOOSE(member, value) ((member) = (member) == FLOW_AUTO ? (value) : (member))

static double clamp(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

/* Transport pairs the rows of each interval apart, so a group holds enough of each. */
static void choose_for_snapshots(flow_recipe *recipe, int intervals)
{
    CHOOSE(recipe->coupling, FLOW_OT);
    if (recipe->coupling != FLOW_INDEPENDENT)
        CHOOSE(recipe->ot_batch, (int64_t)fmin(512.0 * intervals, FLOW_MAX_TRANSPORT_ROWS));
    CHOOSE(recipe->condition_dropout, 0);
    CHOOSE(recipe->times, FLOW_TIMES_STRATIFIED);
}

static void choose_flow(flow_recipe *recipe, const flow_layout *layout)
{
    CHOOSE(recipe->condition_dropout, layout->class_count > 0 ? 0.1 : 0);
    if (recipe->meanflow) {
        /* Its target holds the network's own slope in t, which quick waves would make unstable. */
        CHOOSE(recipe->time_features, 2);
    }

    bool source_is_noise =
        recipe->source == FLOW_SOURCE_NORMAL && recipe->coupling == FLOW_INDEPENDENT;
    bool needs_gamma = recipe->noise > 0 || recipe->path == FLOW_ENCODE_DECODE ||
                       (recipe->denoiser && !source_is_noise);
    CHOOSE(recipe->gamma, needs_gamma ? FLOW_GAMMA_BRIDGE : FLOW_GAMMA_NONE);
    CHOOSE(recipe->noise, recipe->gamma == FLOW_GAMMA_NONE       ? 0
                          : recipe->gamma == FLOW_GAMMA_CONSTANT ? 0.1
                                                                 : 1);
}

static void choose_for_images(flow_recipe *recipe, ad_shape image)
{
    CHOOSE(recipe->width, recipe->arch == FLOW_UNET ? 32 : 128);
    CHOOSE(recipe->depth, recipe->arch == FLOW_UNET ? 1 : 4);
    CHOOSE(recipe->time_features, 32);
    CHOOSE(recipe->skip, false);
    CHOOSE(recipe->batch, 32);
    /* A U-Net on patches of 2 x 2 takes a third of the time, and learns nearly as much in a step.
     * It needs channels to spare, and an attention level counts on the whole image. */
    bool halves = recipe->arch == FLOW_UNET && !recipe->attention_level && image.rank == 3 &&
                  image.dims[0] >= 24 && image.dims[1] >= 24 && 8 * image.dims[2] <= recipe->width;
    CHOOSE(recipe->patch, halves ? 2 : 0);
    CHOOSE(recipe->steps, halves ? 6000 : 4000);
    CHOOSE(recipe->learning_rate, (recipe->arch == FLOW_UNET ? 2e-3 : 1e-3) * (halves ? 2 : 1));
    CHOOSE(recipe->times, FLOW_TIMES_STRATIFIED);
}

/* Only with a skip can a network that is narrower than a row take the noise out of every
 * coordinate. It need then be no wider than the rows can support. */
static void choose_width(flow_recipe *recipe, double size, double rows)
{
    double ample = size <= 32    ? 128
                   : size <= 128 ? 256
                                 : clamp(64 * ceil(1.25 * size / 64), 512, 4096);
    double supported = clamp(64 * ceil(rows / 4 / 64), 128, 4096);
    bool narrow = recipe->width == FLOW_AUTO && supported < size && recipe->arch != FLOW_OWN_FIELD;
    CHOOSE(recipe->skip, narrow);
    CHOOSE(recipe->width, (int)(narrow && recipe->skip ? supported : ample));
}

static void choose_for_tables(flow_recipe *recipe, double size, double rows)
{
    bool residual = recipe->arch == FLOW_RESMLP;
    /* In few dimensions the rows show fine detail, which Fourier features learn far sooner. */
    bool detailed = residual && size <= 3 && rows >= 200;
    /* Dropout puts off memorising, but would blur a map between paired points. */
    bool sparse = residual && size > 3 && rows < 20000 && recipe->coupling == FLOW_INDEPENDENT &&
                  !recipe->meanflow;
    choose_width(recipe, size, rows);
    CHOOSE(recipe->depth, detailed || size > 400 ? 2 : 3);
    CHOOSE(recipe->time_features, 16);
    CHOOSE(recipe->fourier_features, detailed ? 64 : 0);
    CHOOSE(recipe->dropout, sparse ? 0.2 : 0);
    CHOOSE(recipe->batch, detailed && rows >= 5000 ? 512 : 256);
    /* MeanFlow's averages are slow to learn where the velocity changes along the path. */
    bool bent =
        recipe->meanflow && (recipe->path != FLOW_LINEAR || recipe->gamma > FLOW_GAMMA_CONSTANT);
    CHOOSE(recipe->steps, (bent ? 3000 : 1000) * llround(clamp(rows / 250, 2, 20)));
    CHOOSE(recipe->learning_rate, 3e-3 * fmin(1, 128.0 / recipe->width));
    /* The loss on data or noise already weights the times, and needs both ends well learnt. */
    CHOOSE(recipe->times, recipe->meanflow                              ? FLOW_TIMES_UNIFORM
                          : recipe->prediction == FLOW_PREDICT_VELOCITY ? FLOW_TIMES_POWER
                                                                        : FLOW_TIMES_STRATIFIED);
}

/* The masked flow takes what the user has said of networks in general. If it draws the numbers, it
 * also sets the run's length, which is cut to keep a broad network's work in bounds. */
static void choose_masked(flow_recipe *recipe, double size, double rows, double breadth)
{
    static const double most_work = 4.5e9, continuous_weights = 1.1e5; /* in weights times steps */
    bool leads = recipe->numbers == FLOW_NUMBERS_MASKED;
    if (leads) {
        CHOOSE(recipe->masked_width, recipe->width);
        CHOOSE(recipe->masked_depth, recipe->depth);
        CHOOSE(recipe->masked_dropout, recipe->dropout);
        CHOOSE(recipe->masked_decay, recipe->weight_decay);
    }
    /* Many rows of a few numbers show sharp edges, which want many components and steps more than
     * they want a wide network. */
    bool sharp = leads && size <= 3 && rows >= 2500 * size && breadth < 200;
    int width = sharp ? 64 : leads && rows >= 40000 ? 192 : 128, depth = leads ? 4 : 2;
    CHOOSE(recipe->masked_width, width);
    CHOOSE(recipe->masked_depth, depth);
    /* Few rows show little detail, and leave each order with errors of its own to average out. */
    CHOOSE(recipe->masked_orders, sharp ? 2 : leads && rows < 5000 ? 16 : 1);
    CHOOSE(recipe->masked_octaves,
           leads ? (int)clamp(2 * log2(rows / size / 200), 0, fmin(sharp ? 3 : 5, 200 / size)) : 0);
    CHOOSE(recipe->masked_components, sharp ? (int)(64 / fmax(size, 2)) : 10);
    CHOOSE(recipe->masked_dropout, !sharp ? 0.1 : rows < 10000 * size ? 0.05 : 0);
    CHOOSE(recipe->masked_decay, recipe->optimizer == NN_SGD ? 0 : clamp(600 / rows, 0.01, 0.1));
    if (!leads)
        return;
    double affordable = most_work / (width * (2 * depth * width + breadth) + continuous_weights);
    CHOOSE(recipe->steps,
           500 * llround(clamp(fmin(fmin(2.5 * rows, 6000 + 0.6 * rows), affordable), 2000, 20000) /
                         500));
    CHOOSE(recipe->batch, sharp && rows >= 40000 ? 384 : 256);
}

void flow_recipe_complete(flow_recipe *recipe, const flow_layout *layout, int64_t rows,
                          int64_t breadth)
{
    bool open_ended = recipe->steps == FLOW_AUTO;
    CHOOSE(recipe->numbers, FLOW_NUMBERS_CONTINUOUS);
    choose_masked(recipe, (double)(ad_shape_size(layout->point) + 4 * layout->guided_count),
                  (double)rows, (double)breadth);
    if (layout->snapshot_count)
        choose_for_snapshots(recipe, layout->class_count);
    flow_recipe_fill(recipe, NULL, FLOW_NO_PUPIL);
    choose_flow(recipe, layout);
    CHOOSE(recipe->arch, flow_holds_images(layout) ? FLOW_UNET : FLOW_RESMLP);
    /* A user's field may not look at which entries are known. */
    bool can_fill = layout->point.rank > 1 && recipe->arch != FLOW_OWN_FIELD &&
                    recipe->coupling == FLOW_INDEPENDENT && recipe->source != FLOW_SOURCE_DATA &&
                    !recipe->meanflow;
    CHOOSE(recipe->known_share, !can_fill ? 0 : layout->is_array ? 0.5 : 0.25);
    if (recipe->arch == FLOW_UNET || recipe->arch == FLOW_DIT)
        choose_for_images(recipe, layout->point);
    else
        choose_for_tables(recipe, (double)ad_shape_size(layout->point), (double)rows);
    CHOOSE(recipe->patch, 0);
    CHOOSE(recipe->fourier_features, 0);
    CHOOSE(recipe->fourier_scale, recipe->fourier_features ? 3.5 : 0);
    CHOOSE(recipe->dropout, 0);

    CHOOSE(recipe->val_fraction, fmin(0.1, 20000.0 / (double)rows));
    CHOOSE(recipe->warmup_steps,
           recipe->schedule == NN_CONSTANT ? 0 : (int64_t)fmin(200, (double)recipe->steps / 20));
    CHOOSE(recipe->patience, open_ended ? recipe->steps / 3 : 0);
    CHOOSE(recipe->clip, 10 * sqrt((double)ad_shape_size(layout->point)));
}
