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

/* For a newcomer. The ranks are those that it would like, or -1. */
c10d_status launch_discover_job(const c10d_group_options *options, const struct settings *settings,
                                struct venue *venue, int *rank, int *local_rank);

/* Where a job that met in this way takes newcomers, unless it is told otherwise. */
struct venue launch_venue(const struct launch *launch);

/* A rank of `c10d run` listens here while it waits for its first group, so that the launcher can
 * see when nobody is left to admit a restarted one. The second gives that socket, or -1. */
union address launch_waiting_address(const char *job, int rank);
int launch_show_waiting(const struct settings *settings);

/* Whether the options ask for the job that the launcher started. */
bool launch_is_meant(const c10d_group_options *options);

/* For a launcher's own child: removes the variables by which an outer launcher would be recognised.
 */
void launch_forget_launchers(void);
