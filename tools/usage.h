/* Reading a command line. Every command has the same rules, and its --help comes from the table
 * that is parsed. */
#pragma once

#include "base/text.h"

enum { EXIT_USAGE = 2, USAGE_GO_ON = -1, MOST_FLAGS = 16 };

struct flag {
  const char *name;  /* "--ranks" */
  char letter;       /* 'n', or 0 */
  const char *value; /* what --help calls it; NULL if the flag takes none */
  const char *help;  /* may have several lines */
};

enum operands {
  NO_OPERAND,
  ONE_OPERAND,    /* at most; flags may follow it */
  COMMAND_OPERAND /* another program's command line, which ends the flags */
};

struct syntax {
  const char *synopsis, *description, *closing; /* before and after the flags in --help */
  struct flag flags[MOST_FLAGS];                /* --help and --version come with every command */
  enum operands operands;
};

struct arguments {
  const char *command;
  const struct syntax *syntax;
  const char *values[MOST_FLAGS]; /* for each flag: NULL if absent, and "" if it takes none */
  char **operand;                 /* the first, in argv; NULL if there is none */
};

/* Returns USAGE_GO_ON, or the status to exit with.
 * A flag cannot be abbreviated, as getopt would allow: a flag added later would break scripts. */
int usage_parse(const char *command, const struct syntax *syntax, int argc, char **argv,
                struct arguments *out);

/* Prints "command: message" and a pointer to --help, and returns EXIT_USAGE. */
PRINTF_LIKE(2) int usage_error(const char *command, const char *format, ...);

/* The same for a flag's value, with c10d_last_error() as the cause. */
int usage_bad_value(const struct arguments *arguments, int flag);

void usage_print_version(void);

/* ---- values.c. After false, c10d_last_error() has the cause. ---- */

/* A size as people type it: 4096, 16K, 1KiB, 64MB, 1.5G. The units are powers of 1024. */
bool parse_size(const char *text, size_t *out);

/* From 1 to `most` sizes, separated by commas. */
bool parse_sizes(const char *text, size_t most, size_t *out, size_t *count);

/* A whole number from 1 to `most`. */
bool parse_count(const char *text, int most, int *out);

/* The number from `first` to below `limit` that has this name, in any case. */
bool parse_name(const char *text, const char *name_of(int), int first, int limit, int *out);
