/* Output that appears once, however many ranks there are. */
#pragma once

#include <stdbool.h>

/* Whether to drop all that this process prints from now on. For every rank but one. */
void console_silence(bool is_silent);

__attribute__((format(printf, 1, 2))) void console_print(const char *format, ...);

/* Prints one line on stderr, and returns false. */
__attribute__((format(printf, 1, 2))) bool console_error(const char *format, ...);
