/* Who this process is in its job, and by which way it finds the others: from the options, or else
 * from the launcher's environment variables. */
#pragma once

#include "base/settings.h"
#include "rendezvous/place.h"

#include <c10d/group.h>

enum way { WAY_ALONE, WAY_MEETING, WAY_STORE, WAY_CALLBACK, WAY_PMIX, WAY_PMI };

struct launch {
  int rank, size;
  enum way way;
  bool on_one_host;   /* as far as the launcher has said */
  struct place place; /* of the meeting, or of a TCP store */
  const char *path;   /* of a file store */
  int pmi_fd;
};

c10d_status launch_discover(const c10d_group_options *options, const struct settings *settings,
                            struct launch *out);

/* For a launcher's own child: removes the variables by which an outer launcher would be recognised.
 */
void launch_forget_launchers(void);
