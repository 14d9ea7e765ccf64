/* CUDA tensors without NCCL. The composites fold on the GPU as ever, and their messages pass
 * through pinned memory and between the ranks' hosts.
 *
 * A batch of transfers goes in rounds, each with the next chunk to and from every peer. For round r
 * the call's stream
 *
 *   copies the outgoing chunks to pinned memory, and sets `filled` to r,
 *   waits until `carried` is r, and copies the incoming chunks from pinned memory.
 *
 * In between, the backend's thread carries them. Rounds use two sets of chunks in turn, so the GPU
 * copies while the host carries. That thread makes no CUDA call, since one could queue behind a
 * cudaFree of the program's that is itself waiting for the stream. */
#include "backends/gpu/gpu_backend.h"
#include "exec/executor.h"

#include <stdlib.h>

enum { CHUNK_SETS = 2 };

/* Rounds are numbered modulo 2^32. */
struct pinned {
  _Alignas(CACHE_LINE) _Atomic uint32_t filled;
  _Alignas(CACHE_LINE) _Atomic uint32_t carried;
  _Alignas(CACHE_LINE) char chunks[];
};

/* How far a batch has got with one peer in one direction, whose transfers go one after another. */
struct lane {
  size_t transfer, offset;
};

struct staged {
  struct gpu_backend gpu;
  struct gpu_hosts hosts;
  struct executor *worker;
  atomic_bool stopped;
  struct pinned *pinned;
  size_t chunk_bytes;
  uint32_t rounds;
  struct lane *lanes;
  size_t lane_count;
  struct transfer *on_gpu; /* for each set, the ends on the GPU of its round's chunks */
};

struct round {
  struct task task;
  struct staged *staged;
  uint32_t number;
  int64_t timeout_ms;
  size_t count;
  struct transfer chunks[];
};

static struct staged *staged_of(struct gpu_backend *backend) {
  return CONTAINER_OF(backend, struct staged, gpu);
}

/* ---- On the backend's thread. ---- */

static bool await_filling(const struct round *round) {
  struct staged *self = round->staged;
  struct wait wait = {.timeout_ms = INT64_MAX}; /* the group's watchdog has the deadline */
  struct backoff backoff = {0};
  while (!self->stopped && (int32_t)(self->pinned->filled - round->number) < 0)
    wait_and_poll(&wait, &backoff);
  return !self->stopped;
}

/* After a failure the stream is let through all the same. */
static void carry_round(struct task *task) {
  struct round *round = (struct round *)task;
  struct staged *self = round->staged;
  if (await_filling(round))
    self->hosts.carry(self->hosts.group, round->chunks, round->count, round->timeout_ms);
  self->pinned->carried = round->number;
  free(round);
}

/* ---- On the caller's thread. ---- */

static size_t lane_of(const struct staged *self, const struct transfer *transfer) {
  int place = transfer->peer - (transfer->peer > self->gpu.facts.rank);
  return 2 * (size_t)place + transfer->sending;
}

/* Cuts the lane's next chunk off its transfers. False if there is none left. */
static bool take_chunk(struct staged *self, size_t index, const struct transfer *transfers,
                       size_t count, struct transfer *chunk) {
  struct lane *lane = &self->lanes[index];
  for (; lane->transfer < count; *lane = (struct lane){lane->transfer + 1, 0}) {
    *chunk = transfers[lane->transfer];
    if (lane_of(self, chunk) != index || lane->offset == chunk->bytes)
      continue;
    chunk->data = (char *)chunk->data + lane->offset;
    chunk->bytes = min_size(chunk->bytes - lane->offset, self->chunk_bytes);
    lane->offset += chunk->bytes;
    return true;
  }
  return false;
}

static struct transfer *ends_on_gpu(const struct staged *self, uint32_t round) {
  return self->on_gpu + round % CHUNK_SETS * self->lane_count;
}

static char *pinned_chunk(const struct staged *self, uint32_t round, size_t index) {
  return self->pinned->chunks + (round % CHUNK_SETS * self->lane_count + index) * self->chunk_bytes;
}

static c10d_status copy_chunks(struct staged *self, const struct call *call, uint32_t round,
                               size_t count, bool sending) {
  for (size_t i = 0; i < count; i++) {
    const struct transfer *chunk = &ends_on_gpu(self, round)[i];
    char *pinned = pinned_chunk(self, round, i);
    if (chunk->sending == sending)
      TRY(gpu_primitive_copy(&self->gpu.base, call, sending ? pinned : chunk->data,
                             sending ? chunk->data : pinned, chunk->bytes));
  }
  return C10D_OK;
}

static c10d_status start_round(struct staged *self, const struct call *call, size_t count) {
  struct round *round = malloc(sizeof *round + count * sizeof *round->chunks);
  if (!round)
    return FAIL_MEMORY("a round of staging");
  uint32_t number = ++self->rounds;
  *round = (struct round){{.run = carry_round}, self, number, call->wait->timeout_ms, count};
  for (size_t i = 0; i < count; i++) {
    round->chunks[i] = ends_on_gpu(self, number)[i];
    round->chunks[i].data = pinned_chunk(self, number, i);
  }
  executor_add(self->worker, &round->task);
  executor_hurry(self->worker);
  TRY(copy_chunks(self, call, number, count, true));
  return CUDA(cuStreamWriteValue32, call->stream, (uintptr_t)&self->pinned->filled, number, 0);
}

static c10d_status finish_round(struct staged *self, const struct call *call, uint32_t number,
                                size_t count) {
  struct gpu_await_arguments arguments = {(const uint32_t *)&self->pinned->carried, number};
  TRY(gpu_launch(self->gpu.kernels.await_word, 1, 1, &arguments, call->stream));
  return copy_chunks(self, call, number, count, false);
}

static c10d_status transfer(struct backend *backend, const struct call *call,
                            const struct transfer *transfers, size_t count) {
  struct staged *self = staged_of(gpu_backend_of(backend));
  memset(self->lanes, 0, self->lane_count * sizeof *self->lanes);
  size_t started = 0; /* the chunks of the round that is not yet finished */
  do {
    uint32_t round = self->rounds;
    size_t next = 0;
    struct transfer chunk;
    for (size_t lane = 0; lane < self->lane_count; lane++)
      if (take_chunk(self, lane, transfers, count, &chunk))
        ends_on_gpu(self, round + 1)[next++] = chunk;
    if (next > 0)
      TRY(start_round(self, call, next));
    if (started > 0)
      TRY(finish_round(self, call, round, started));
    started = next;
  } while (started > 0);
  return C10D_OK;
}

/* ---- Beginning and end. ---- */

static bool stop(struct gpu_backend *backend) {
  staged_of(backend)->stopped = true;
  return true;
}

static void dismantle(struct gpu_backend *backend, bool was_reset) {
  struct staged *self = staged_of(backend);
  if (self->pinned && !was_reset)
    driver.cuMemFreeHost(self->pinned);
  free(self->lanes);
  free(self->on_gpu);
}

static void destroy(struct backend *backend, bool failed, struct wait *wait) {
  struct staged *self = staged_of(gpu_backend_of(backend));
  (void)failed, (void)wait;
  stop(&self->gpu);
  executor_stop(self->worker);
  gpu_backend_dismantle(&self->gpu);
}

static c10d_status prepare(struct staged *self) {
  self->chunk_bytes = self->gpu.base.piece_bytes / 4; /* so that a composite's piece is pipelined */
  self->lane_count = 2 * (size_t)(self->gpu.facts.size - 1);
  self->lanes = calloc(self->lane_count + 1, sizeof *self->lanes);
  self->on_gpu = calloc(CHUNK_SETS * self->lane_count + 1, sizeof *self->on_gpu);
  if (!self->lanes || !self->on_gpu)
    return FAIL_MEMORY("the staged backend");
  void *pinned = NULL;
  TRY(CUDA(cuMemHostAlloc, &pinned,
           sizeof(struct pinned) + CHUNK_SETS * self->lane_count * self->chunk_bytes,
           CU_MEMHOSTALLOC_DEVICEMAP));
  self->pinned = pinned;
  self->pinned->filled = self->pinned->carried = 0;
  TRY(executor_create(&serial_executor, NULL, &self->worker));
  return executor_start_thread(self->worker);
}

static c10d_status create(int gpu, const struct gpu_facts *facts, const struct gpu_hosts *hosts,
                          struct gpu_backend **out) {
  struct staged *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY("the staged backend");
  *out = &self->gpu;
  self->hosts = *hosts;
  TRY(gpu_backend_init(&self->gpu, gpu_type_of(staged_backend_type()), gpu, facts));
  return prepare(self);
}

static const struct gpu_backend_type staged_type = {
    .base = {.name = "staged", .primitives = GPU_PRIMITIVES(transfer), .destroy = destroy},
    .choice = GPU_BACKEND_STAGED,
    .create = create,
    .stop = stop,
    .allocate = gpu_allocate_plainly,
    .dismantle = dismantle,
};

const struct backend_type *staged_backend_type(void) {
  return &staged_type.base;
}
