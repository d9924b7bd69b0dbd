/* What the library's layers share of error handling, beyond the public API. */
#ifndef AD_ERROR_H
#define AD_ERROR_H

#include <stdarg.h>
#include <tapeflow/ad/error.h>

/* ad_fail_as() for a list of arguments. */
bool ad_fail_with_list(ad_error *error, ad_error_kind kind, const char *format, va_list arguments);

/* Fails because the argument called `name` is NULL. An earlier call has most likely returned that,
 * so the message and kind repeat the thread's last failure, if there was one. */
void ad_fail_null(ad_error *error, const char *name);

static inline bool ad_no_memory(ad_error *error)
{
    return ad_fail_as(error, AD_ERROR_MEMORY, "out of memory");
}

/* Whether an argument is there; if not, ad_fail_null(): `if (!ad_given(model, "model", error))`. */
static inline bool ad_given(const void *argument, const char *name, ad_error *error)
{
    if (!argument)
        ad_fail_null(error, name);
    return argument != NULL;
}

#endif
