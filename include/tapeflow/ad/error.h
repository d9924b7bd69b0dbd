/* How a call that can fail says why. tapeflow's own code never prints, exits or aborts, though the
 * OpenMP runtime can: see "The C API" in the manual. */
#ifndef TAPEFLOW_AD_ERROR_H
#define TAPEFLOW_AD_ERROR_H

#include <tapeflow/api.h>

TAPEFLOW_BEGIN_API

/* What went wrong, for a program to test. New kinds only ever go at the end. */
typedef enum {
    AD_ERROR_NONE,        /* no failure has been written */
    AD_ERROR_ARGUMENT,    /* a call was misused, or an option is out of range */
    AD_ERROR_DATA,        /* the contents of a table, model or other file are wrong or damaged */
    AD_ERROR_FILE,        /* the system could not open, read or write a file */
    AD_ERROR_MEMORY,      /* memory ran out */
    AD_ERROR_UNSUPPORTED, /* it needs another processor, another build or a later version */
    AD_ERROR_NOT_FINITE,  /* a result is NaN or infinite, as when training diverges */
    AD_ERROR_CHECK,       /* a gradient check found a wrong derivative */
    AD_ERROR_TEAM,        /* another process of the team failed, or could not be reached */
} ad_error_kind;

/* A function that takes an `ad_error *` returns false or NULL on failure, and then fills it in.
 * The pointer may be NULL.
 *
 * The NULL that a failed call returns may be passed on. A function that takes an `ad_error *` then
 * fails too, and repeats the kind and message of the thread's last failure. Any other does nothing,
 * and returns zero, NULL or a poisoned handle. */
typedef struct {
    char message[508];
    ad_error_kind kind;
} ad_error;

/* Writes the kind and the message, and returns false. An argument may be the error's own message.
 */
bool ad_fail_as(ad_error *error, ad_error_kind kind, const char *format, ...) TAPEFLOW_PRINTF(3);

/* ad_fail_as() with AD_ERROR_ARGUMENT. */
bool ad_fail(ad_error *error, const char *format, ...) TAPEFLOW_PRINTF(2);

/* For an error that has been filled in: puts the formatted text, a colon and a space before its
 * message, and keeps its kind. Returns false. */
bool ad_fail_within(ad_error *error, const char *format, ...) TAPEFLOW_PRINTF(2);

TAPEFLOW_END_API

#endif
