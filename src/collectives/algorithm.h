/* Which algorithm runs a reduction. */
#pragma once

#include "collectives/backend.h"

/* The choice rests only on what all ranks know. `shared_memory` says whether the shm backend's own
 * algorithms are candidates. */
enum algorithm algorithm_for_reduction(const struct backend *backend, const struct call *call,
                                       bool shared_memory);
