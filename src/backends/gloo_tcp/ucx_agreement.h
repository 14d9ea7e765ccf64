/* Either all ranks of a group use UCX, or none does. */
#pragma once

#include "transport/mesh.h"

/* Whether ranks with these cards try UCX between hosts, and why. */
struct ucx_choice {
  bool is_wanted;
  const char *reason;
};
struct ucx_choice ucx_choose(const struct card *cards, int size);

/* Collective. Sets mesh->ucx if the group should use it, and it works on every rank. */
c10d_status agree_on_ucx(struct mesh *mesh, const struct settings *settings, struct wait *wait);
