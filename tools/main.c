#include "base/numbers.h"
#include "commands.h"
#include "usage.h"

#include <c10d/version.h>

#include <stdio.h>
#include <string.h>

static const struct command {
  const char *name, *summary;
  int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "start a program's ranks on this host", command_run},
    {"bench", "time a collective, and check its results", command_bench},
    {"info", "show the build, the machine, the settings and the backends", command_info},
    {"trace", "explain the files that C10D_TRACE made, and write a timeline", command_trace},
};

static void print_help(FILE *to) {
  fputs("Usage: c10d COMMAND [OPTION...]\n\n", to);
  for (size_t i = 0; i < LENGTH(commands); i++)
    fprintf(to, "  %-7s %s\n", commands[i].name, commands[i].summary);
  fputs("\n'c10d COMMAND --help' describes one, and 'c10d --version' prints the version.\n", to);
}

int main(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return EXIT_USAGE;
  }
  if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
    print_help(stdout);
    return 0;
  }
  if (strcmp(argv[1], "--version") == 0) {
    printf("c10d %s\n", c10d_version());
    return 0;
  }
  for (size_t i = 0; i < LENGTH(commands); i++)
    if (strcmp(argv[1], commands[i].name) == 0)
      return commands[i].run(argc - 1, argv + 1);
  return usage_error("c10d", "unknown command \"%s\"", argv[1]);
}
