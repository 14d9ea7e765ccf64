/* Dissemination: in step k each rank signals the one 2^k after it. After log2(size) steps every
 * rank has heard, directly or not, from all. */
#include "collectives/composite.h"

c10d_status composite_barrier(struct backend *backend, const struct call *call) {
  int rank = backend->rank, size = backend->size;
  struct batch batch = {backend, call, 0};
  for (int distance = 1; distance < size; distance *= 2) {
    batch_send(&batch, rank_after(rank, distance, size), NULL, 0);
    batch_receive(&batch, rank_after(rank, -distance, size), NULL, 0);
    TRY(batch_run(&batch));
  }
  return C10D_OK;
}
