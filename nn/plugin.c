#include "ad/error.h"
#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <tapeflow/nn/plugin.h>

nn_field nn_plugin_load(const char *path, ad_error *error)
{
    if (!ad_given(path, "path", error))
        return NULL;
    char file[PATH_MAX]; /* without a slash, dlopen would search the system's folders */
    snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *object = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!object) {
        ad_fail_as(error, AD_ERROR_FILE, "cannot load the plug-in: %s", dlerror());
        return NULL;
    }
    const nn_plugin *plugin = dlsym(object, "tapeflow_plugin");
    if (!plugin)
        ad_fail_as(error, AD_ERROR_DATA,
                   "%s is not a plug-in: its source needs a line NN_PLUGIN(field);", path);
    else if (plugin->abi != NN_PLUGIN_ABI || plugin->input_size > sizeof(nn_field_input))
        ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                   "%s was built for another version of tapeflow: compile it again with %s", path,
                   TAPEFLOW_VERSION);
    else if (!plugin->field)
        ad_fail_as(error, AD_ERROR_DATA, "%s has no field", path);
    else
        return plugin->field;
    dlclose(object);
    return NULL;
}
