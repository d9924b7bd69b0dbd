#include "ad/error.h"
#include <stdio.h>

/* A caller's ad_error may be uninitialised, so an earlier cause cannot be read from there. */
static _Thread_local ad_error last_failure;

bool ad_fail_with_list(ad_error *error, ad_error_kind kind, const char *format, va_list arguments)
{
    last_failure.kind = error ? kind : AD_ERROR_NONE;
    if (error) {
        /* Not straight into *error, into which the arguments may point. */
        vsnprintf(last_failure.message, sizeof last_failure.message, format, arguments);
        *error = last_failure;
    }
    return false;
}

bool ad_fail_as(ad_error *error, ad_error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ad_fail_with_list(error, kind, format, arguments);
    va_end(arguments);
    return false;
}

bool ad_fail(ad_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ad_fail_with_list(error, AD_ERROR_ARGUMENT, format, arguments);
    va_end(arguments);
    return false;
}

bool ad_fail_within(ad_error *error, const char *format, ...)
{
    if (!error)
        return false;
    ad_error place;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place.message, sizeof place.message, format, arguments);
    va_end(arguments);
    return ad_fail_as(error, error->kind, "%s: %s", place.message, error->message);
}

void ad_fail_null(ad_error *error, const char *name)
{
    ad_error cause = last_failure;
    if (cause.kind == AD_ERROR_NONE)
        ad_fail(error, "`%s` is NULL", name);
    else
        ad_fail_as(error, cause.kind, "`%s` is NULL, after this failure: %s", name, cause.message);
    last_failure = cause; /* so that a chain of such calls names the cause once */
}
