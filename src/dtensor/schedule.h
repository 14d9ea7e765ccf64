/* Runs the planned steps of a list of tensors, as calls of the mesh's groups. */
#pragma once

#include "dtensor/step.h"

struct schedule {
  const c10d_mesh *mesh;
  c10d_device device;
  struct step *steps; /* each tensor's in turn */
  size_t count;
  const c10d_call *options;
  const char *function;
};

c10d_status schedule_submit(const struct schedule *self);
