/* How a call that can fail says why. The library never prints, exits or aborts. */
#ifndef TAPEFLOW_AD_ERROR_H
#define TAPEFLOW_AD_ERROR_H

#include <tapeflow/api.h>

TAPEFLOW_BEGIN_API

/* A function that takes an `ad_error *` returns false or NULL on failure, and then fills it in.
 * The pointer may be NULL. */
typedef struct {
    char message[512];
} ad_error;

/* Writes the message and returns false. An argument may be the error's own message, to add to it.
 */
bool ad_fail(ad_error *error, const char *format, ...) TAPEFLOW_PRINTF(2);

TAPEFLOW_END_API

#endif
