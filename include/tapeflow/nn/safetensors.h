/* Parameters in safetensors files, under the names and shapes that PyTorch uses. */
#ifndef TAPEFLOW_NN_SAFETENSORS_H
#define TAPEFLOW_NN_SAFETENSORS_H

#include <tapeflow/nn/params.h>

TAPEFLOW_BEGIN_API

/* Writes every parameter. Whatever happens, `path` holds either its old contents or the new. */
bool nn_params_save(const nn_params *params, const char *path, ad_error *error);

/* Sets every parameter from the tensor of its name, which may be F64, F32, F16 or BF16. A missing
 * or unexpected tensor, or another shape, is an error and changes nothing. Names with a slash,
 * which a flow's model file uses for its training state, are passed over. */
bool nn_params_load(nn_params *params, const char *path, ad_error *error);

TAPEFLOW_END_API

#endif
