#include "backends/gpu/timeline.h"

/* Each GPU's timelines that share their order. The lock guards their latest calls too. */
static struct shared_order {
  pthread_mutex_t lock; /* zero is glibc's and musl's initializer */
  struct list timelines;
  uint64_t calls;
} orders[MAX_GPUS];

static struct shared_order *lock_order(const struct timeline *timeline) {
  struct shared_order *order = &orders[timeline->context.gpu];
  pthread_mutex_lock(&order->lock);
  return order;
}

c10d_status timeline_open(struct timeline *timeline, struct gpu_context context) {
  timeline->context = context;
  TRY(CUDA(cuEventCreate, &timeline->captured_end, CU_EVENT_DISABLE_TIMING));
  TRY(CUDA(cuEventCreate, &timeline->baton, CU_EVENT_DISABLE_TIMING));
  return CUDA(cuStreamCreate, &timeline->stand_in, CU_STREAM_NON_BLOCKING);
}

void timeline_close(struct timeline *timeline) {
  if (timeline->stand_in)
    driver.cuStreamDestroy(timeline->stand_in);
  if (timeline->baton)
    driver.cuEventDestroy(timeline->baton);
  if (timeline->captured_end)
    driver.cuEventDestroy(timeline->captured_end);
}

void timeline_share_order(struct timeline *timeline) {
  struct shared_order *order = lock_order(timeline);
  list_append(&order->timelines, &timeline->node);
  pthread_mutex_unlock(&order->lock);
  timeline->shares_order = true;
}

void timeline_withdraw(struct timeline *timeline) {
  if (!timeline->shares_order)
    return;
  struct shared_order *order = lock_order(timeline);
  list_remove(&order->timelines, &timeline->node);
  pthread_mutex_unlock(&order->lock);
  timeline->shares_order = false;
}

static bool is_same_stream(const struct stretch *a, const struct stretch *b) {
  return a->stream_id != 0 && a->stream_id == b->stream_id;
}

/* A handle may be a new stream's once the old one is destroyed, but an id never is. */
c10d_status timeline_place(const struct timeline *timeline, CUstream callers, struct stretch *out) {
  bool stands_in = callers == CU_STREAM_PER_THREAD && timeline->needs_stand_in;
  *out = (struct stretch){.callers = callers,
                          .thread = pthread_self(),
                          .stream = stands_in ? timeline->stand_in : callers};
  TRY(stream_capture_id(callers, &out->capture));
  if (out->capture)
    return C10D_OK;
  unsigned long long id = 0;
  TRY(CUDA(cuStreamGetId, callers, &id));
  const struct stretch *latest = &timeline->latest[false].stretch;
  out->stream_id = id + 1;
  return is_same_stream(out, latest) ? C10D_OK
                                     : stream_check_context(callers, timeline->context.handle);
}

static c10d_status hand_over(const struct timeline *timeline, CUstream from, CUstream to) {
  if (from == to)
    return C10D_OK;
  TRY(CUDA(cuEventRecord, timeline->baton, from));
  return CUDA(cuStreamWaitEvent, to, timeline->baton, 0);
}

static c10d_status follow(const struct latest_call *earlier, const struct stretch *stretch) {
  if (!earlier->end || earlier->stretch.capture != stretch->capture ||
      is_same_stream(&earlier->stretch, stretch))
    return C10D_OK;
  return CUDA(cuStreamWaitEvent, stretch->callers, earlier->end, 0);
}

static bool is_of_same_thread(const struct latest_call *call, const struct stretch *stretch) {
  return call->end && pthread_equal(call->stretch.thread, stretch->thread);
}

/* The thread's latest call on this timeline has already followed what came before it. */
static c10d_status follow_other_groups(const struct shared_order *order, struct timeline *timeline,
                                       const struct stretch *stretch) {
  const struct latest_call *own = &timeline->latest[stretch->capture != 0];
  uint64_t followed = is_of_same_thread(own, stretch) ? own->serial : 0;
  for (struct list_node *node = order->timelines.first; node; node = node->next) {
    const struct timeline *other = CONTAINER_OF(node, struct timeline, node);
    const struct latest_call *theirs = &other->latest[stretch->capture != 0];
    if (theirs->serial <= followed || !is_of_same_thread(theirs, stretch) ||
        other->context.id != timeline->context.id || is_same_stream(&theirs->stretch, stretch))
      continue;
    atomic_store_explicit(&timeline->has_followed_another, true, memory_order_relaxed);
    TRY(follow(theirs, stretch));
  }
  return C10D_OK;
}

c10d_status timeline_begin(struct timeline *timeline, const struct stretch *stretch) {
  TRY(follow(&timeline->latest[stretch->capture != 0], stretch));
  if (timeline->shares_order) {
    struct shared_order *order = lock_order(timeline);
    c10d_status status = follow_other_groups(order, timeline, stretch);
    pthread_mutex_unlock(&order->lock);
    TRY(status);
  }
  return hand_over(timeline, stretch->callers, stretch->stream);
}

c10d_status timeline_end(struct timeline *timeline, const struct stretch *stretch, CUevent end) {
  struct latest_call call = {*stretch, stretch->capture ? timeline->captured_end : end, 0};
  TRY(hand_over(timeline, stretch->stream, stretch->callers));
  TRY(CUDA(cuEventRecord, call.end, stretch->callers));
  struct shared_order *order = timeline->shares_order ? lock_order(timeline) : NULL;
  call.serial = order ? ++order->calls : 0;
  timeline->latest[stretch->capture != 0] = call;
  if (order)
    pthread_mutex_unlock(&order->lock);
  return C10D_OK;
}
