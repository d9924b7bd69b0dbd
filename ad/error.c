#include <stdarg.h>
#include <stdio.h>
#include <tapeflow/ad/error.h>

bool ad_fail(ad_error *error, const char *format, ...)
{
    if (!error)
        return false;
    ad_error fresh; /* the arguments may point into *error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return false;
}
