/* Reading a command line. */
#pragma once

#include "base/error.h"

enum { EXIT_USAGE = 2 };

/* Prints "command: message" and a pointer to --help, and returns EXIT_USAGE. */
PRINTF_LIKE(2) int usage_error(const char *command, const char *format, ...);

/* For what getopt_long returns as '?' or ':', with opterr off. */
int usage_bad_option(const char *command, int option, char **argv);

/* A size as people type it: 4096, 16K, 1KiB, 64MB. The units are powers of 1024. */
bool parse_size(const char *text, size_t *out);

/* A whole number from 1 to `most`. */
bool parse_count(const char *text, int most, int *out);
