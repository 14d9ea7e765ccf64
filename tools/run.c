/* `c10d run`: the launcher's command line. */
#include "commands.h"
#include "launch.h"
#include "usage.h"

#include <string.h>

enum { MOST_RANKS = 16384 };
enum { FLAG_RANKS, FLAG_NP, FLAG_KEEP_GOING, FLAG_RESTARTS };

static const struct syntax syntax = {
    .synopsis = "-n N [OPTION...] PROGRAM [ARGUMENT...]",
    .description = "Starts N ranks of PROGRAM on this host, with RANK, WORLD_SIZE, LOCAL_RANK,\n"
                   "LOCAL_WORLD_SIZE, MASTER_ADDR, MASTER_PORT and C10D_JOB set. Rank 0 gets the\n"
                   "standard input, and signals are passed on. When a rank fails, the others are\n"
                   "ended.\n",
    .flags = {[FLAG_RANKS] = {"--ranks", 'n', "N", "how many ranks to start"},
              [FLAG_NP] = {"-np", 0, "N", "the same, as mpirun spells it"},
              [FLAG_KEEP_GOING] = {"--keep-going", 0, NULL,
                                   "when a rank fails, leave the others running, so that\n"
                                   "they can shrink their group"},
              [FLAG_RESTARTS] = {"--restarts", 0, "N",
                                 "start a failed rank again, up to N times in all, with\n"
                                 "C10D_RESTART set, for the others to admit"}},
    .operands = COMMAND_OPERAND,
    .closing = "The exit status is that of the first rank to fail, or 128 + S if signal S ended\n"
               "it. It is 127 if PROGRAM is not found, and 126 if it cannot be started.\n"
               "\n"
               "Example: c10d run -n 4 ./train book.txt\n"};

int command_run(int argc, char **argv) {
  struct arguments given;
  int status = usage_parse("c10d run", &syntax, argc, argv, &given);
  if (status != USAGE_GO_ON)
    return status;
  struct launch_plan plan = {.command = given.operand,
                             .keep_going = given.values[FLAG_KEEP_GOING] != NULL};
  int ranks = given.values[FLAG_RANKS] ? FLAG_RANKS : FLAG_NP;
  if (!given.values[ranks])
    return usage_error(given.command, "say how many ranks to start before the program, as in -n 4");
  if (!parse_count(given.values[ranks], MOST_RANKS, &plan.ranks))
    return usage_bad_value(&given, ranks);
  if (given.values[FLAG_RESTARTS] && strcmp(given.values[FLAG_RESTARTS], "0") != 0 &&
      !parse_count(given.values[FLAG_RESTARTS], INT32_MAX, &plan.restarts))
    return usage_bad_value(&given, FLAG_RESTARTS);
  if (!plan.command)
    return usage_error(given.command, "name the program to start");
  return launch_job(&plan);
}
