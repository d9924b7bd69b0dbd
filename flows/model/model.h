/* What a model holds, for the files of this folder. */
#ifndef FLOWS_MODEL_MODEL_H
#define FLOWS_MODEL_MODEL_H

#include "flows/columns/dataset.h"
#include "flows/masked/masked.h"
#include "flows/model/options.h"
#include "nn/archive.h"
#include <tapeflow/flows/fit.h>
#include <tapeflow/flows/trainer.h>

/* The trainer's stores. */
enum { RESUME_WEIGHTS, RESUME_AVERAGE, RESUME_FIRST_MOMENT, RESUME_SECOND_MOMENT, RESUME_STORES };

/* Beside the history and the stores, what a run needs to go on as if it had never stopped. */
typedef struct {
    uint64_t fingerprint; /* of the task's rows */
    int64_t validation_draws, reflow_pairs;
    double loss_sum;    /* since the last validation */
    double lowest_loss; /* of the validations on the present draws; NaN if unknown */
    /* Spellers memorise at their own pace, so they are validated and kept apart. */
    double lowest_letters_loss;
    int64_t spellers_step; /* whose weights they keep */
} flow_run_state;

/* What training has made of one network. */
typedef struct {
    nn_params *weights; /* NULL if the model needs no such network */
    flow_history history;
    flow_run_state run;
    nn_params *resume[RESUME_STORES]; /* all NULL if the model cannot resume */
} flow_learnt;

enum { FLOW_CONTINUOUS, FLOW_MASKED, FLOW_NETWORKS };

struct flow_model {
    flow_recipe recipe;
    flow_codec *codec;
    bool has_own_path;
    json_t *annotation; /* a string, or NULL */
    flow_spec spec;
    flow_masked *masked; /* NULL if the codec has format 1's law instead */
    flow_learnt learnt[FLOW_NETWORKS];
};

static inline bool flow_masked_draws_numbers(const flow_model *model)
{
    return model->recipe.numbers == FLOW_NUMBERS_MASKED;
}

/* The network whose history is the model's: the one that draws its numbers. */
static inline int flow_model_leader(const flow_model *model)
{
    return flow_masked_draws_numbers(model) && flow_masked_needs_weights(model->masked)
               ? FLOW_MASKED
               : FLOW_CONTINUOUS;
}

/* ---- model.c ---- */

/* A model that is all zeros. */
flow_model *flow_model_alloc(ad_error *error);

/* Frees the stores that resuming needs. */
void flow_model_drop_resume(flow_model *model);

/* Lays out the masked flow of a model that has a codec and a complete recipe. */
bool flow_model_plan(flow_model *model, ad_error *error);

/* That, if it is still to do, and then the spec and first weights. */
bool flow_model_build(flow_model *model, nn_field field, ad_error *error);

/* Whether a store has each of the names and shapes that another has. */
bool flow_has_entries(const nn_params *store, const nn_params *wanted);

/* Whether two stores have the same names and shapes. */
bool flow_same_entries(const nn_params *a, const nn_params *b);

flow_codec *flow_codec_clone(const flow_codec *codec, ad_error *error);

/* ---- file.c ---- */

/* Fills an empty model with all but its spec and tensors. */
bool flow_model_read_metadata(flow_model *model, const nn_archive *archive, ad_error *error);

/* Fails because a file needs a part of this name, which only a later version can have. */
bool flow_model_lacks(const char *part, const char *name, ad_error *error);

/* ---- signature.c ---- */

enum { SIGNATURE_SIZE = 8 };

/* A few numbers that the network computes from fixed inputs. They tell one field from another
 * that has the same parameters. */
bool flow_model_signature(const flow_model *model, double signature[SIGNATURE_SIZE],
                          ad_error *error);

/* ---- defaults.c ---- */

/* Makes every choice that is still FLOW_AUTO, for `rows` rows of this layout, and a masked flow of
 * this flow_masked_breadth(). */
void flow_recipe_complete(flow_recipe *recipe, const flow_layout *layout, int64_t rows,
                          int64_t breadth);

/* ---- recipe.c ---- */

/* The flow that a complete recipe makes of such rows, and the recipe that a flow determines. */
flow_spec flow_recipe_spec(const flow_recipe *recipe, const flow_layout *layout, nn_field field);
flow_recipe flow_recipe_of_spec(const flow_spec *spec);

/* How a complete recipe trains, but for the feeds, the threads and the team. */
flow_train_options flow_recipe_training(const flow_recipe *recipe);

bool flow_recipe_in_range(const flow_recipe *recipe, ad_error *error);

/* Whether the recipe asks for anything that only a continuous flow has. */
bool flow_recipe_shapes_flow(const flow_recipe *recipe);

/* Whether no member is FLOW_AUTO. */
bool flow_recipe_is_complete(const flow_recipe *recipe);

/* Members that are FLOW_AUTO are left out. NULL if out of memory. */
json_t *flow_recipe_to_json(const flow_recipe *recipe);

/* Checks every value's range. A member that is absent means what models did before it existed. */
bool flow_recipe_from_json(flow_recipe *recipe, const json_t *json, ad_error *error);

/* Fails, naming the first member that `asked` sets to something else than `stored` has. */
bool flow_recipe_agrees(const flow_recipe *stored, const flow_recipe *asked, ad_error *error);

/* Gives each member that is FLOW_AUTO, and has at least these heirs, the value that it has in
 * `from`, or if that is NULL, in the table of options. */
void flow_recipe_fill(flow_recipe *recipe, const flow_recipe *from, flow_heirs heirs);

/* ---- history.c ---- */

bool flow_history_append(flow_history *history, flow_fit_point point, ad_error *error);

/* The point of `kept_step`, or NULL before the first validation. */
flow_fit_point *flow_history_kept(const flow_history *history);

/* A network's history and the state of its run. NULL if out of memory. */
json_t *flow_history_to_json(const flow_learnt *learnt);
bool flow_history_from_json(flow_learnt *learnt, json_t *json, ad_error *error);

#endif
