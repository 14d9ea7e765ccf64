/* Writes a rank's flight recorder to a file, in the format of docs/troubleshooting.md. */
#pragma once

#include "process_group/health/health.h"

/* Makes the folder that C10D_TRACE names, if it does, and makes its path absolute. */
c10d_status trace_prepare(struct settings *settings);

/* Does nothing without a folder. Trouble is a warning. `error` is NULL for a healthy group. */
void trace_write(const struct health *health, const struct saved_error *error);
