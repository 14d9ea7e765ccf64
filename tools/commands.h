/* The commands of the c10d program. Each has its name in argv[0], and returns an exit status. */
#pragma once

int command_run(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_fabric(int argc, char **argv);
int command_info(int argc, char **argv);
int command_trace(int argc, char **argv);
