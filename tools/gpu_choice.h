/* Which GPU a rank of `c10d bench` or of the tests uses. */
#pragma once

#include "device/device.h"

/* Ranks beyond the number of GPUs share them. */
static inline int device_for_local_rank(int local_rank) {
  int gpus = 0;
  while (gpus <= local_rank && device_check(gpus) == C10D_OK)
    gpus++;
  return gpus ? local_rank % gpus : 0;
}
