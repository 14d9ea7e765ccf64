/* The command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct options {
  const char *path;
  size_t steps, batch, width, bucket_kib, sample, seed, tensor_ranks;
  size_t pieces, kill_at; /* or 0 */
  double rate, clip;
  bool shard, help;
};

extern const char options_help[];

/* On failure it has said why. */
bool options_parse(int argc, char **argv, struct options *out);
