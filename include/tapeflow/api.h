/* What marks a declaration as public: C linkage, and export from the shared library. */
#ifndef TAPEFLOW_API_H
#define TAPEFLOW_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#ifdef __cplusplus
#define TAPEFLOW_BEGIN_API extern "C" { _Pragma("GCC visibility push(default)")
#define TAPEFLOW_END_API _Pragma("GCC visibility pop") }
#else
#define TAPEFLOW_BEGIN_API _Pragma("GCC visibility push(default)")
#define TAPEFLOW_END_API _Pragma("GCC visibility pop")
#endif
/* clang-format on */

#define TAPEFLOW_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#endif
