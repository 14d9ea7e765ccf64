#include "commands.h"
#include "launch.h"
#include "usage.h"

#include <getopt.h>
#include <stdio.h>

enum { MOST_RANKS = 16384 };

static const char help[] =
    "Usage: c10d run -n N [--keep-going] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Starts N ranks of PROGRAM on this host, with RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE,\n"
    "MASTER_ADDR and MASTER_PORT set. Rank 0 gets the standard input, and signals are passed on.\n"
    "When a rank fails the others are ended. The exit status is that of the first to fail.\n"
    "\n"
    "  -n, --ranks N   how many ranks to start (-np N works too)\n"
    "  --keep-going    when a rank fails, leave the others running, so that they can shrink\n"
    "  -h, --help      show this text\n";

int command_run(int argc, char **argv) {
  static const struct option options[] = {{"ranks", required_argument, NULL, 'n'},
                                          {"np", required_argument, NULL, 'n'},
                                          {"keep-going", no_argument, NULL, 'k'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  struct launch_plan plan = {0};
  for (int option; (option = getopt_long_only(argc, argv, "+:n:h", options, NULL)) != -1;) {
    switch (option) {
    case 'n':
      if (!parse_count(optarg, MOST_RANKS, &plan.ranks))
        return usage_error("c10d run", "the number of ranks is \"%s\", but must be from 1 to %d",
                           optarg, MOST_RANKS);
      break;
    case 'k': plan.keep_going = true; break;
    case 'h': fputs(help, stdout); return 0;
    default: return usage_bad_option("c10d run", option, argv);
    }
  }
  if (plan.ranks == 0)
    return usage_error("c10d run", "say how many ranks to start, as in -n 4");
  if (optind == argc)
    return usage_error("c10d run", "name the program to start");
  plan.command = argv + optind;
  return launch_job(&plan);
}
