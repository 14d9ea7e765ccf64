/* `c10d info`: what this build can do on this machine. */
#include "backends/gloo_tcp/ucx_agreement.h"
#include "backends/gpu/types.h"
#include "backends/shm/shm.h"
#include "commands.h"
#include "device/device.h"
#include "json.h"
#include "output.h"
#include "transport/ucx.h"
#include "usage.h"

#include <c10d/version.h>

#include <stdlib.h>
#include <string.h>

enum { FLAG_JSON };

static const struct syntax syntax = {
    .synopsis = "[OPTION...]",
    .description = "Shows the version, the CPU's instruction sets, the CUDA driver, NCCL and UCX\n"
                   "that were found, what this host would use to reach others, the settings in\n"
                   "force, and for each backend and collective whether it is native or composite.\n"
                   "C10D_SECRET's value is never shown.\n",
    .flags = {[FLAG_JSON] = {"--json", 0, NULL, "print one JSON object"}},
    .closing = "Example: C10D_TIMEOUT=5m c10d info\n"};

enum { SETTING_CAPACITY = 64 + TEXT_CAPACITY, MOST_BACKENDS = 4 };

struct library {
  bool is_available;
  char description[ERROR_CAPACITY]; /* what was found, or why nothing was */
};

struct facts {
  struct settings settings;
  const char *isas[ISA_LIMIT + 1], *chosen_isa;           /* up to a NULL */
  const struct backend_type *backends[MOST_BACKENDS + 1]; /* up to a NULL */
  struct library cuda, nccl, ucx;
  const char *transport; /* between hosts */
  char reason[ERROR_CAPACITY];
};

static void find_library(c10d_status describe(char *text, size_t capacity), struct library *out) {
  out->is_available = describe(out->description, sizeof out->description) == C10D_OK;
  if (!out->is_available)
    text_copy_printable(out->description, sizeof out->description, c10d_last_error());
}

static c10d_status choose_transport(struct facts *out) {
  struct mesh mesh;
  struct ucx *ucx = NULL;
  c10d_status status = mesh_open(&mesh, NULL, &out->settings);
  struct ucx_choice choice = ucx_choose(&mesh.own, mesh.size = 1);
  bool fails = choice.is_wanted && ucx_open(&mesh, &ucx, &(struct span){0}) != C10D_OK;
  out->transport = choice.is_wanted && !fails ? "ucx" : "tcp";
  text_append(out->reason, sizeof out->reason, "%s%s", fails ? "UCX is of no use: " : choice.reason,
              fails ? c10d_last_error() : "");
  ucx_close(ucx);
  mesh_close(&mesh);
  return status;
}

static c10d_status gather_facts(struct facts *out) {
  *out = (struct facts){
      .backends = {&shm_type, &gloo_tcp_type, nccl_backend_type(), staged_backend_type()}};
  const struct cpu_kernels *kernels;
  TRY(settings_read(&out->settings));
  TRY(settings_override(&out->settings, 0, NULL, NULL, 0));
  TRY(cpu_kernels_choose(out->settings.isa, &kernels));
  out->chosen_isa = isa_name(cpu_kernels_isa(kernels));
  const char **next = out->isas;
  for (enum isa isa = ISA_BASELINE; isa < ISA_LIMIT; isa++)
    if (cpu_kernels_choose(isa, &kernels) == C10D_OK)
      *next++ = isa_name(isa);
  find_library(device_describe, &out->cuda);
  find_library(nccl_describe, &out->nccl);
  find_library(ucx_describe, &out->ucx);
  return choose_transport(out);
}

/* NULL for a barrier on a GPU's backend: it has no tensor, so it always runs between the hosts. */
static const char *entry_kind(const struct backend_type *type, enum collective collective) {
  bool is_for_gpus = type == nccl_backend_type() || type == staged_backend_type();
  if (is_for_gpus && collective == COLLECTIVE_BARRIER)
    return NULL;
  return type->native[collective] ? "native" : "composite";
}

static void print_library(const char *label, const struct library *library) {
  printf("%-8s %s%s\n", label, library->is_available ? "" : "none: ", library->description);
}

static void print_table(const struct backend_type *const *types) {
  printf("\n%-21s", "collective");
  for (size_t i = 0; types[i]; i++)
    printf(types[i + 1] ? "%-11s" : "%s\n", types[i]->name);
  for (enum collective collective = 0; collective < COLLECTIVE_LIMIT; collective++) {
    printf("%-21s", collective_name(collective));
    for (size_t i = 0; types[i]; i++) {
      const char *kind = entry_kind(types[i], collective);
      printf(types[i + 1] ? "%-11s" : "%s\n", kind ? kind : "-");
    }
  }
  puts("\nA native entry leaves the cases that it lacks to the composite.");
}

static void print_text(const struct facts *facts) {
  usage_print_version();
  printf("\nCPU:     ");
  for (size_t i = 0; facts->isas[i]; i++)
    printf("%s%s", i ? ", " : "", facts->isas[i]);
  printf(" (using %s)\n", facts->chosen_isa);
  print_library("CUDA:", &facts->cuda);
  print_library("NCCL:", &facts->nccl);
  print_library("UCX:", &facts->ucx);
  printf("Between hosts: %s, as %s\n\n", facts->transport, facts->reason);
  char setting[SETTING_CAPACITY];
  for (size_t i = 0; settings_describe(&facts->settings, i, setting, sizeof setting); i++) {
    text_copy_printable(setting, sizeof setting, setting);
    puts(setting);
  }
  print_table(facts->backends);
}

static void write_cpu(struct json *json, const struct facts *facts) {
  json_begin_object(json, "cpu");
  json_string(json, "isa", facts->chosen_isa);
  json_begin_array(json, "available_isas");
  for (size_t i = 0; facts->isas[i]; i++)
    json_string(json, NULL, facts->isas[i]);
  json_end_array(json);
  json_end_object(json);
}

static void write_library(struct json *json, const char *key, const struct library *library) {
  json_begin_object(json, key);
  json_bool(json, "available", library->is_available);
  json_string(json, "description", library->description);
  json_end_object(json);
}

static void write_settings(struct json *json, const struct settings *settings) {
  json_begin_object(json, "settings");
  char setting[SETTING_CAPACITY];
  for (size_t i = 0; settings_describe(settings, i, setting, sizeof setting); i++) {
    char *value = setting + strcspn(setting, "=");
    *value++ = '\0';
    json_string(json, setting, *value ? value : NULL);
  }
  json_end_object(json);
}

static void write_backends(struct json *json, const struct backend_type *const *types) {
  json_begin_object(json, "backends");
  for (size_t i = 0; types[i]; i++) {
    json_begin_object(json, types[i]->name);
    for (enum collective collective = 0; collective < COLLECTIVE_LIMIT; collective++)
      json_string(json, collective_name(collective), entry_kind(types[i], collective));
    json_end_object(json);
  }
  json_end_object(json);
}

static void print_json(const struct facts *facts) {
  struct json json = {.file = stdout};
  json_begin_object(&json, NULL);
  json_string(&json, "version", c10d_version());
  write_cpu(&json, facts);
  write_library(&json, "cuda", &facts->cuda);
  write_library(&json, "nccl", &facts->nccl);
  write_library(&json, "ucx", &facts->ucx);
  json_string(&json, "transport", facts->transport);
  json_string(&json, "transport_reason", facts->reason);
  write_settings(&json, &facts->settings);
  write_backends(&json, facts->backends);
  json_end_object(&json);
}

int command_info(int argc, char **argv) {
  struct arguments given;
  int status = usage_parse("c10d info", &syntax, argc, argv, &given);
  if (status != USAGE_GO_ON)
    return status;
  struct facts facts;
  if (gather_facts(&facts) != C10D_OK)
    return failure(given.command, "%s", c10d_last_error());
  if (given.values[FLAG_JSON])
    print_json(&facts);
  else
    print_text(&facts);
  return EXIT_SUCCESS;
}
