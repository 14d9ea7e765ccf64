/* The C10D_ environment variables. They are read each time a group is created. */
#pragma once

#include "base/secret.h"

/* In each choice, zero leaves it to the library. */
enum transport { TRANSPORT_AUTO, TRANSPORT_TCP, TRANSPORT_UCX };
enum algorithm {
  ALGORITHM_AUTO,
  ALGORITHM_DOUBLING,
  ALGORITHM_SLICED,
  ALGORITHM_SHM_WHOLE,
  ALGORITHM_SHM_SLICED,
  ALGORITHM_BY_HOST,
  ALGORITHM_HALVING
};
enum isa { ISA_AUTO, ISA_BASELINE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_LIMIT };
enum gpu_backend_choice { GPU_BACKEND_AUTO, GPU_BACKEND_NCCL, GPU_BACKEND_STAGED };

enum { TEXT_CAPACITY = 1024 };

struct settings {
  int64_t timeout_ms;
  int64_t transport;   /* enum transport */
  int64_t algorithm;   /* enum algorithm */
  int64_t isa;         /* enum isa */
  int64_t gpu_backend; /* enum gpu_backend_choice */
  int64_t reproducible, encrypt;
  int64_t restart; /* how often the launcher has started this rank again */
  char trace_folder[TEXT_CAPACITY], interface[TEXT_CAPACITY], job[TEXT_CAPACITY]; /* "" for none */
  struct secret secret;

  /* From a group's options alone. */
  bool (*interrupt)(void *context);
  void *interrupt_context;
};

/* A bad value is C10D_E_ARGUMENT. An unknown C10D_ variable gets one warning a process. */
c10d_status settings_read(struct settings *out);

/* C10D_ISA alone, for the calls that have no group. */
c10d_status settings_read_isa(enum isa *out);

/* `name` is what a message calls the text. */
c10d_status settings_set_interface(struct settings *settings, const char *name, const char *text);

/* Lays what two option structs share over the settings, and checks them together. */
c10d_status settings_override(struct settings *settings, int64_t timeout_ms, const char *secret,
                              const int *reserved, size_t reserved_count);

/* Writes "NAME=value" for the setting at `index`. False past the last one. */
bool settings_describe(const struct settings *settings, size_t index, char *text, size_t capacity);

const char *isa_name(enum isa isa);
