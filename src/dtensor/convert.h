/* Changes of placement that need no other rank, and the strided copies that they share with those
 * that do. All tensors are settled, and alike. */
#pragma once

#include "dtensor/dtensor.h"
#include "kernels/site.h"

/* All ranks get the same answer. */
bool converts_locally(const c10d_placement *to, const c10d_placement *from);

/* Whether `out` can be given the value of `in`, by any means: their memory is apart or in place,
 * and a factor can be undone. */
c10d_status conversion_check(const c10d_dtensor *out, const c10d_dtensor *in);

c10d_status convert_locally(const struct site *site, const c10d_dtensor *out,
                            const c10d_dtensor *in);

/* Copies a rank's shard out of the whole, or into it. Elements have `size` bytes. */
c10d_status take_shard(const struct site *site, const struct cut *cut, size_t size, int rank,
                       void *shard, const void *whole);
c10d_status put_shard(const struct site *site, const struct cut *cut, size_t size, int rank,
                      void *whole, const void *shard);
