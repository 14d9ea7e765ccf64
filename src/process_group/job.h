/* What all the groups of one job share in a process. */
#pragma once

#include "base/list.h"
#include "rendezvous/place.h"

#include <stdatomic.h>

struct job {
  atomic_int holders; /* its groups that have not been destroyed */
  struct venue venue; /* where its ranks met */
  struct list kept;   /* groups that only go on answering; under the service lock */
};
