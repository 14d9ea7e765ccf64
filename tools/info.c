/* `c10d info`: what this build can do on this machine. */
#include "backends/gpu/types.h"
#include "backends/shm/shm.h"
#include "commands.h"
#include "device/device.h"
#include "usage.h"

#include <c10d/version.h>

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: c10d info\n"
    "\n"
    "Prints the version, the CPU's instruction sets, the CUDA driver and NCCL that were found, "
    "the\n"
    "settings in force, and for each backend and collective whether it is native or composite.\n"
    "\n"
    "  -h, --help   show this text\n";

static void print_cpu(const struct cpu_kernels *chosen) {
  const struct cpu_kernels *kernels;
  printf("CPU:     ");
  for (enum isa isa = ISA_BASELINE; isa < ISA_LIMIT; isa++)
    if (cpu_kernels_choose(isa, &kernels) == C10D_OK)
      printf("%s%s", isa == ISA_BASELINE ? "" : ", ", isa_name(isa));
  printf(" (using %s)\n", isa_name(cpu_kernels_isa(chosen)));
}

static void print_found(const char *label, c10d_status describe(char *text, size_t capacity)) {
  char text[200];
  if (describe(text, sizeof text) == C10D_OK)
    printf("%-8s %s\n", label, text);
  else
    printf("%-8s none: %s\n", label, c10d_last_error());
}

static const char *entry_kind(const struct backend_type *type, enum collective collective) {
  bool is_for_gpus = type == nccl_backend_type() || type == staged_backend_type();
  if (is_for_gpus && collective == COLLECTIVE_BARRIER)
    return "-"; /* it has no tensor, so it always runs between the hosts */
  return type->native[collective] ? "native" : "composite";
}

static void print_table(void) {
  const struct backend_type *types[] = {&shm_type, &gloo_tcp_type, nccl_backend_type(),
                                        staged_backend_type()};
  size_t count = types[2] ? 4 : 2;
  printf("\n%-17s", "collective");
  for (size_t i = 0; i < count; i++)
    printf(i + 1 < count ? "%-11s" : "%s\n", types[i]->name);
  for (enum collective collective = 0; collective < COLLECTIVE_LIMIT; collective++) {
    printf("%-17s", collective_name(collective));
    for (size_t i = 0; i < count; i++)
      printf(i + 1 < count ? "%-11s" : "%s\n", entry_kind(types[i], collective));
  }
  puts("\nA native entry leaves the cases that it lacks to the composite.");
}

int command_info(int argc, char **argv) {
  static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
  int option = getopt_long(argc, argv, ":h", options, NULL);
  if (option == 'h')
    return fputs(help, stdout) < 0;
  if (option != -1)
    return usage_bad_option("c10d info", option, argv);
  if (optind < argc)
    return usage_error("c10d info", "unexpected \"%s\"", argv[optind]);

  struct settings settings;
  const struct cpu_kernels *kernels;
  if (settings_read(&settings) != C10D_OK ||
      cpu_kernels_choose(settings.isa, &kernels) != C10D_OK) {
    fprintf(stderr, "c10d info: %s\n", c10d_last_error());
    return EXIT_FAILURE;
  }
  printf("c10d %s\n\n", c10d_version());
  print_cpu(kernels);
  print_found("CUDA:", device_describe);
  print_found("NCCL:", nccl_describe);
  putchar('\n');
  char text[200];
  for (size_t i = 0; settings_describe(&settings, i, text, sizeof text); i++)
    puts(text);
  print_table();
  return EXIT_SUCCESS;
}
