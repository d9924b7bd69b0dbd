/* A model: a flow with its weights, the columns that it stands for, and how it was trained. Any
 * number of threads may use one at once, unless it is being trained. */
#ifndef TAPEFLOW_FLOWS_MODEL_H
#define TAPEFLOW_FLOWS_MODEL_H

#include <tapeflow/flows/codec.h>
#include <tapeflow/flows/recipe.h>
#include <tapeflow/flows/spec.h>

TAPEFLOW_BEGIN_API

typedef struct flow_model flow_model;

/* Reads a model file, and refuses one that is truncated or altered. A file holds no code, so a
 * model of a user's own field needs that field again; otherwise `field` is NULL. */
flow_model *flow_model_load(const char *path, nn_field field, ad_error *error);

/* The same in a fifth of the memory, without the state that resuming its training would need. */
flow_model *flow_model_load_to_use(const char *path, nn_field field, ad_error *error);

/* Whatever happens, `path` holds either its old contents or the whole model. */
bool flow_model_save(const flow_model *model, const char *path, ad_error *error);

/* The bytes that flow_model_save() would write, and their `size`. Free them with free(). */
void *flow_model_to_bytes(const flow_model *model, size_t *size, ad_error *error);

/* flow_model_load() of a file's bytes, which the model does not keep. */
flow_model *flow_model_from_bytes(const void *bytes, size_t size, nn_field field, ad_error *error);

/* A model of copies of a spec and the weights that a loop of your own has trained. `codec` is the
 * one that encoded the points, or NULL if they are the data. A file cannot hold pointers, so the
 * field must not need `user`, and a path of your own must be used to predict the velocity only. It
 * trains a masked flow if the codec has several columns of states to draw. */
flow_model *flow_model_from_params(const flow_spec *spec, const nn_params *params,
                                   const flow_codec *codec, ad_error *error);

/* NULL is allowed. */
void flow_model_free(flow_model *model);

/* The model's parts, which last as long as it does. The spec and parameters are the continuous
 * flow's. */
const flow_codec *flow_model_codec(const flow_model *model);
const flow_spec *flow_model_spec(const flow_model *model);
const nn_params *flow_model_params(const flow_model *model);
const flow_recipe *flow_model_recipe(const flow_model *model);

/* Text of the caller's own, in UTF-8, that is saved with the model and changes nothing that it
 * does. The Python package keeps its columns' types here. NULL is none, and the text is copied. */
bool flow_model_annotate(flow_model *model, const char *text, ad_error *error);
const char *flow_model_annotation(const flow_model *model);

/* Checks a model file and describes it as JSON, which the caller frees with free(). It needs no
 * field. */
char *flow_model_describe(const char *path, ad_error *error);

TAPEFLOW_END_API

#endif
