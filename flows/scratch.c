#include "flows/scratch.h"
#include <string.h>

ad_tape *flow_workspace(int threads, ad_error *error)
{
    return ad_tape_create(&(ad_tape_options){.dtype = AD_F64, .threads = threads}, error);
}

bool flow_workspace_close(ad_tape *tape, ad_error *error)
{
    bool ok = ad_tape_ok(tape, error);
    ad_tape_free(tape);
    return ok;
}

void *flow_zeros(ad_tape *tape, int64_t count, size_t size)
{
    void *memory = ad_tape_alloc(tape, count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

double *flow_doubles(ad_tensor x)
{
    double *values = ad_tape_alloc(x.tape, ad_size(x) * sizeof *values);
    return values && ad_to_doubles(x, values) ? values : NULL;
}
