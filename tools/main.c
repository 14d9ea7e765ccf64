#include "base/numbers.h"
#include "commands.h"
#include "output.h"
#include "usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command {
  const char *name, *summary;
  int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "start a program's ranks on this host", command_run},
    {"info", "show the version, the machine, the settings and the backends", command_info},
    {"bench", "time a collective, and check its results", command_bench},
    {"fabric", "check and time the network between a job's hosts", command_fabric},
    {"trace", "explain the files that C10D_TRACE made, and write a timeline", command_trace},
};

static void print_help(FILE *to) {
  fputs("Usage: c10d COMMAND [OPTION...]\n\n"
        "Starts, measures and explains jobs that use the c10d library of collectives.\n\n",
        to);
  for (size_t i = 0; i < LENGTH(commands); i++)
    fprintf(to, "  %-7s %s\n", commands[i].name, commands[i].summary);
  fputs("\n'c10d COMMAND --help' describes one, and 'c10d --version' shows the version.\n"
        "The exit status is 0 for success, 1 for a failure and 2 for a wrong command\n"
        "line. 'c10d run' passes on that of its ranks.\n",
        to);
}

static int run_command(int argc, char **argv) {
  for (size_t i = 0; i < LENGTH(commands); i++)
    if (strcmp(argv[0], commands[i].name) == 0)
      return commands[i].run(argc, argv);
  return usage_error("c10d", "unknown %s \"%s\"", argv[0][0] == '-' ? "option" : "command",
                     argv[0]);
}

/* argv starts after the program's name. */
static int dispatch(int argc, char **argv) {
  const char *first = argv[0];
  if (strcmp(first, "--version") == 0) {
    usage_print_version();
    return EXIT_SUCCESS;
  }
  if (strcmp(first, "--help") != 0 && strcmp(first, "-h") != 0 && strcmp(first, "help") != 0)
    return run_command(argc, argv);
  if (argc > 1)
    return run_command(2, (char *[]){argv[1], "--help", NULL});
  print_help(stdout);
  return EXIT_SUCCESS;
}

/* Otherwise a socket or a file could get a closed stream's number, and with it the output. They are
 * opened the wrong way round, so that using them still fails. */
static void occupy_closed_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      (void)open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return EXIT_USAGE;
  }
  occupy_closed_streams();
  int status = dispatch(argc - 1, argv + 1);
  return output_flush("c10d") ? status : EXIT_FAILURE;
}
