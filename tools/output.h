/* Failures, and making sure of the standard output. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Prints "command: message" on the standard error, and returns EXIT_FAILURE. */
PRINTF_LIKE(2) int failure(const char *command, const char *format, ...);

/* False if anything written to the standard output so far was lost. It says so once. */
bool output_flush(const char *command);
