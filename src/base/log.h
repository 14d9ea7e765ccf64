/* The only way in which the library prints. */
#pragma once

#include "base/error.h"

PRINTF_LIKE(1) void log_warning(const char *format, ...);
