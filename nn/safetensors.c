#include "ad/error.h"
#include "nn/archive.h"
#include <tapeflow/nn/safetensors.h>

bool nn_params_save(const nn_params *params, const char *path, ad_error *error)
{
    return ad_given(params, "params", error) && ad_given(path, "path", error) &&
           nn_archive_write(&(nn_archive_target){path}, NULL, 1, &(nn_archive_group){"", params},
                            error);
}

bool nn_params_load(nn_params *params, const char *path, ad_error *error)
{
    if (!ad_given(params, "params", error) || !ad_given(path, "path", error))
        return false;
    nn_archive archive;
    bool ok =
        nn_archive_open(&archive, path, NULL, error) && nn_archive_get(&archive, "", params, error);
    nn_archive_close(&archive);
    return ok || ad_fail_within(error, "%s", path);
}
