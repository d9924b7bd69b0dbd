#include "nn/archive.h"
#include <tapeflow/nn/safetensors.h>

bool nn_params_save(const nn_params *params, const char *path, ad_error *error)
{
    return nn_archive_write(path, NULL, 1, &(nn_archive_group){"", params}, error);
}

bool nn_params_load(nn_params *params, const char *path, ad_error *error)
{
    nn_archive archive;
    ad_error why;
    bool ok = nn_archive_open(&archive, path, &why) && nn_archive_get(&archive, "", params, &why);
    nn_archive_close(&archive);
    return ok || ad_fail(error, "%s: %s", path, why.message);
}
