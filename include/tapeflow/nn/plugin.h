/* A user's field in a shared object, which the tools load with --arch ./mine.so. */
#ifndef TAPEFLOW_NN_PLUGIN_H
#define TAPEFLOW_NN_PLUGIN_H

#include <tapeflow/nn/network.h>

TAPEFLOW_BEGIN_API

/* It changes whenever a compiled plug-in would no longer work. */
enum { NN_PLUGIN_ABI = 1 };

typedef struct {
    int abi;
    size_t input_size; /* a plug-in that knows of more inputs than the library is too new */
    nn_field field;
} nn_plugin;

extern const nn_plugin tapeflow_plugin;

/* The one line that makes a C file a plug-in: NN_PLUGIN(velocity); */
#define NN_PLUGIN(field)                                                                           \
    const nn_plugin tapeflow_plugin = {NN_PLUGIN_ABI, sizeof(nn_field_input), field}

/* Loads, and so runs, the shared object at `path`, and returns its field. It stays loaded. The
 * program must use the shared tapeflow library, as the plug-in does. */
nn_field nn_plugin_load(const char *path, ad_error *error);

TAPEFLOW_END_API

#endif
