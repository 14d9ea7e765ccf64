/* Collectives without a copy, for tensors that all lie in the memory of c10d_group_alloc. In a
 * first step the ranks say where theirs are. Each then works straight on the others' tensors, and a
 * second step says that all are done.
 *
 * A reduction's slice is read and written only by its owner, so it may be in place. Each rank reads
 * and writes the tensor's size once, at any group size. */
#include "backends/shm/shm.h"
#include "collectives/composite.h"

/* It fits beside the flag. */
struct notice_of_tensors {
  struct whereabouts in, out;
};

static const struct notice_of_tensors *notice_of(const struct board *board, int rank) {
  size_t offset = payload_offset(sizeof(struct notice_of_tensors));
  return (const struct notice_of_tensors *)board_bytes(board, rank, board->step - 1, offset);
}

/* The bytes of `rank`'s tensors that other ranks read and write. */
static struct usage shared_bytes(const struct call *call, int rank) {
  struct usage own = call_usage(call, rank);
  bool is_read =
      !collective_has(call->signature.collective, FROM_ROOT) || rank == call->signature.root;
  return (struct usage){is_read ? own.in * call->element_size : 0,
                        call_gives_result_to(call, rank) ? own.out * call->element_size : 0};
}

static struct notice_of_tensors locate_own(const struct shm *self, const struct call *call) {
  struct usage usage = shared_bytes(call, self->board.rank);
  if (call->signature.collective == COLLECTIVE_ALLTOALL && call->in == call->out)
    return (struct notice_of_tensors){0}; /* a part would be overwritten before it is read */
  return (struct notice_of_tensors){regions_locate(&self->regions, call->in, usage.in),
                                    regions_locate(&self->regions, call->out, usage.out)};
}

c10d_status shm_find_tensors(struct shm *self, const struct call *call, bool *found) {
  struct board *board = &self->board;
  struct notice_of_tensors own = locate_own(self, call);
  memcpy(board_bytes(board, board->rank, board->step, payload_offset(sizeof own)), &own,
         sizeof own);
  TRY(board_step(board, call));
  *found = true;
  for (int rank = 0; rank < board->size && *found; rank++) {
    const struct notice_of_tensors *notice = notice_of(board, rank);
    struct usage usage = shared_bytes(call, rank);
    struct tensors_of_rank *theirs = &self->tensors[rank];
    theirs->in = regions_follow(&self->regions, rank, notice->in, usage.in);
    theirs->out = regions_follow(&self->regions, rank, notice->out, usage.out);
    *found = (theirs->in || !usage.in) && (theirs->out || !usage.out);
  }
  return C10D_OK;
}

/* Two of the results come from the fold itself. Any more are copied, from the L1 cache. */
static c10d_status reduce_block(struct shm *self, const struct call *call, struct range block) {
  struct backend *backend = &self->links.backend;
  size_t offset = block.start * call->element_size;
  int rank = backend->rank, size = backend->size, next = rank_after(rank, 1, size);
  bool all_get_it = call->signature.collective == COLLECTIVE_ALLREDUCE;
  for (int source = 0; source < size; source++)
    backend->sources[source] = (struct fold_source){self->tensors[source].in + offset, 1, false};
  char *out;
  if (!call_keeps_slice(call, rank, block.start, &out))
    out = self->tensors[call->signature.root].out + offset;
  TRY(fold_on_cpu_twice(
      self->links.kernels, &call->reduction,
      &(struct fold){out, true, backend->sources, size, self->factors, block.count},
      all_get_it ? self->tensors[next].out + offset : out));
  for (int distance = 2; distance < size && all_get_it; distance++)
    copy_across_cores(self->tensors[rank_after(rank, distance, size)].out + offset, out,
                      call_bytes(call, block));
  return C10D_OK;
}

c10d_status shm_reduce_directly(struct shm *self, const struct call *call) {
  struct board *board = &self->board;
  struct partition slices = call_slices(call, board->size);
  struct range own = partition_part(&slices, board->rank);
  size_t block = board->size == 2 ? own.count : 8 * KIB / call->element_size;
  for (int rank = 0; rank < board->size; rank++)
    self->factors[rank] = board_cell(board, rank, board->step - 1)->factor;
  for (size_t done = 0; done < own.count; done += block)
    TRY(reduce_block(self, call, range_piece(own, done, block)));
  board_arrive(board, call);
  return board_wait_or_withdraw(board, call);
}
