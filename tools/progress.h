/* How far a long run has come, on the standard error. A short run shows nothing. */
#pragma once

#include "base/error.h"

/* Until this is called, the others show nothing. */
void progress_begin(const char *command);

/* Names what progress_show measures from now on. */
PRINTF_LIKE(1) void progress_stage(const char *format, ...);

/* `done` is from 0 to 1. Most calls only read the clock. */
void progress_show(double done);

/* Call this before printing anything else. */
void progress_erase(void);

/* Erases the line, and shows no more. */
void progress_end(void);
