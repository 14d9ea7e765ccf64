/* Who this process is in its job, and where the job meets: from the options, or else from the
 * launcher's environment variables. */
#pragma once

#include "base/error.h"

#include <c10d/group.h>

struct launch {
  int rank, size;
  /* Where rank 0 listens. With no host, it is a Unix socket named after `job`. */
  char host[256];
  int port;
  uint64_t job;
};

c10d_status launch_discover(const c10d_group_options *options, struct launch *out);

/* For a launcher's own child: removes the variables by which an outer launcher would be recognised.
 */
void launch_forget_launchers(void);
