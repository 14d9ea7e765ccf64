/* Streams. Each is a queue with a thread that lives while the queue holds tasks, and that starts no
 * task until some time after it was enqueued. Destroyed streams keep their records, so marks stay
 * valid and a stale handle is recognized. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>

struct task {
  struct task *next;
  int64_t due_us;
  struct simulator_mark after;
  void (*run)(void *); /* NULL for a task that only waits */
  void *data;
};

struct CUstream_st {
  struct CUstream_st *next;
  int device;
  bool blocking; /* ordered against the legacy default stream */
  bool destroyed;
  struct task *first, *last;
  uint64_t enqueued, finished;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t task_finished = PTHREAD_COND_INITIALIZER;
static CUstream streams;
static CUstream legacy_streams[MAX_DEVICES];
static _Thread_local CUstream per_thread_streams[MAX_DEVICES];

/* ---- With the lock held ---- */

static bool is_reached(struct simulator_mark mark) {
  return !mark.stream || mark.stream->finished >= mark.tasks;
}

static void await(struct simulator_mark mark) {
  while (!is_reached(mark))
    pthread_cond_wait(&task_finished, &lock);
}

static struct simulator_mark end_of(CUstream stream) {
  return (struct simulator_mark){stream, stream->enqueued};
}

static CUstream add_stream(int device, bool blocking) {
  CUstream stream = simulator_allocate(sizeof *stream);
  *stream = (struct CUstream_st){.next = streams, .device = device, .blocking = blocking};
  streams = stream;
  return stream;
}

static void *drain(void *data) {
  CUstream stream = data;
  pthread_mutex_lock(&lock);
  while (stream->first) {
    struct task *next = stream->first;
    await(next->after);
    pthread_mutex_unlock(&lock);
    if (next->run) {
      sleep_us(next->due_us - now_us());
      next->run(next->data);
    }
    pthread_mutex_lock(&lock);
    stream->first = next->next;
    stream->finished++;
    free(next);
    pthread_cond_broadcast(&task_finished);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static void append(CUstream stream, struct simulator_mark after, void (*run)(void *), void *data) {
  struct task *added = simulator_allocate(sizeof *added);
  *added = (struct task){NULL, now_us() + lateness_us(), after, run, data};
  stream->enqueued++;
  if (stream->first) {
    stream->last = stream->last->next = added;
    return;
  }
  stream->first = stream->last = added;
  pthread_t thread;
  if (pthread_create(&thread, NULL, drain, stream) != 0)
    simulator_violation("cannot start a stream's thread");
  pthread_detach(thread);
}

/* The legacy default stream waits for its device's blocking streams, and they wait for it. */
static void order_against_legacy_stream(CUstream stream) {
  CUstream legacy = legacy_streams[stream->device];
  for (CUstream other = streams; other; other = other->next) {
    bool ordered = stream == legacy ? other->blocking && other->device == stream->device
                                    : other == legacy && stream->blocking;
    if (ordered && other->first)
      append(stream, end_of(other), NULL, NULL);
  }
}

static CUstream find(CUstream handle, int device) {
  if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    bool per_thread = handle == CU_STREAM_PER_THREAD;
    CUstream *slot = per_thread ? &per_thread_streams[device] : &legacy_streams[device];
    if (!*slot)
      *slot = add_stream(device, per_thread);
    return *slot;
  }
  for (CUstream stream = streams; stream; stream = stream->next)
    if (stream == handle && !stream->destroyed)
      return stream;
  simulator_violation("%p is not a stream, or was destroyed", (void *)handle);
}

/* ---- For the rest of the simulator ---- */

CUresult simulator_find_stream(CUstream handle, int device, CUstream *stream) {
  pthread_mutex_lock(&lock);
  *stream = find(handle, device);
  pthread_mutex_unlock(&lock);
  return (*stream)->device == device ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult enter_stream(const char *function, CUstream handle, CUstream *stream) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(function, &device));
  return simulator_find_stream(handle, device, stream);
}

CUresult enter_any_stream(const char *function, CUstream handle, CUstream *stream) {
  if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
    return enter_stream(function, handle, stream);
  RETURN_IF_FAILED(enter_driver(function));
  (void)simulator_find_stream(handle, 0, stream);
  return CUDA_SUCCESS;
}

int stream_device(CUstream stream) {
  return stream->device;
}

struct simulator_mark simulator_enqueue(CUstream stream, struct simulator_mark after,
                                        void (*run)(void *), void *data) {
  pthread_mutex_lock(&lock);
  if (stream->destroyed)
    simulator_violation("a stream was destroyed before work for it had been enqueued");
  order_against_legacy_stream(stream);
  if (run || !is_reached(after))
    append(stream, after, run, data);
  struct simulator_mark done = end_of(stream);
  pthread_mutex_unlock(&lock);
  return done;
}

void simulator_await(struct simulator_mark mark) {
  pthread_mutex_lock(&lock);
  await(mark);
  pthread_mutex_unlock(&lock);
}

bool mark_reached(struct simulator_mark mark) {
  pthread_mutex_lock(&lock);
  bool reached = is_reached(mark);
  pthread_mutex_unlock(&lock);
  return reached;
}

void await_device(int device) {
  pthread_mutex_lock(&lock);
  for (CUstream stream = streams; stream; stream = stream->next)
    if (stream->device == device)
      await(end_of(stream));
  pthread_mutex_unlock(&lock);
}

/* ---- Entry points ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned int flags) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  pthread_mutex_lock(&lock);
  *stream = add_stream(device, !(flags & CU_STREAM_NON_BLOCKING));
  pthread_mutex_unlock(&lock);
  simulator_count(SIMULATOR_STREAM, +1);
  return CUDA_SUCCESS;
}

/* Returns at once; what the stream holds still runs. */
CUresult cuStreamDestroy(CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  if (stream != handle)
    return CUDA_ERROR_INVALID_HANDLE;
  pthread_mutex_lock(&lock);
  stream->destroyed = true;
  pthread_mutex_unlock(&lock);
  simulator_count(SIMULATOR_STREAM, -1);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  return cuDevicePrimaryCtxRetain(context, stream->device);
}

CUresult cuStreamQuery(CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  bool idle = mark_reached(simulator_enqueue(stream, NO_MARK, NULL, NULL));
  return idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  simulator_await(simulator_enqueue(stream, NO_MARK, NULL, NULL));
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  simulator_enqueue(stream, NO_MARK, function, data);
  return CUDA_SUCCESS;
}
