/* The activations by number and by name, all from the table in ad/ops.h. */
#include <tapeflow/nn/layers.h>

#define NAME_OF(ID, name, smooth) #name,
const char *const nn_activation_names[] = {AD_ACTIVATIONS(NAME_OF) NULL};

#define ROW_OF(ID, name, smooth) {ad_##name, (smooth)},
static const struct {
    ad_tensor (*apply)(ad_tensor x);
    bool smooth;
} activations[] = {AD_ACTIVATIONS(ROW_OF)};

const char *nn_activation_name(nn_activation activation)
{
    return (unsigned)activation < NN_ACTIVATION_COUNT ? nn_activation_names[activation] : NULL;
}

bool nn_activation_is_smooth(nn_activation activation)
{
    return nn_activation_name(activation) && activations[activation].smooth;
}

ad_tensor nn_activate(nn_activation activation, ad_tensor x)
{
    if (!nn_activation_name(activation))
        return ad_tape_fail(x.tape, "there is no activation %d", (int)activation);
    return activations[activation].apply(x);
}
