/* Streams. Each is a queue with a thread that lives while the queue holds tasks, and that starts no
 * task until some time after it was enqueued. Destroyed streams keep their records, so marks stay
 * valid and a stale handle is recognized. */
#include "stream.h"

#include <fenv.h>
#include <stdlib.h>

struct task {
  struct task *next;
  int64_t due_us;
  struct simulator_mark after;
  struct simulator_work work;
};

pthread_mutex_t stream_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t task_finished = PTHREAD_COND_INITIALIZER;
static CUstream streams;
static CUstream legacy_streams[MAX_DEVICES];
static _Thread_local CUstream per_thread_streams[MAX_DEVICES];

/* ---- With stream_lock held ---- */

static bool is_reached(struct simulator_mark mark) {
  return !mark.stream || mark.stream->finished >= mark.tasks;
}

static void await(struct simulator_mark mark) {
  while (!is_reached(mark))
    pthread_cond_wait(&task_finished, &stream_lock);
}

static struct simulator_mark end_of(CUstream stream) {
  return (struct simulator_mark){stream, stream->enqueued};
}

CUstream stream_add(int device, bool blocking) {
  CUstream stream = simulator_allocate(sizeof *stream);
  *stream = (struct CUstream_st){.next = streams,
                                 .id = streams ? streams->id + 1 : 1,
                                 .device = device,
                                 .context = primary_context(device),
                                 .blocking = blocking};
  streams = stream;
  return stream;
}

static void *drain(void *data) {
  CUstream stream = data;
  (void)fesetenv(FE_DFL_ENV); /* a GPU does not inherit the host's rounding mode */
  pthread_mutex_lock(&stream_lock);
  while (stream->first) {
    struct task *next = stream->first;
    await(next->after);
    pthread_mutex_unlock(&stream_lock);
    if (next->work.run) {
      sleep_us(next->due_us - now_us());
      next->work.run(next->work.data);
    }
    work_release(next->work);
    pthread_mutex_lock(&stream_lock);
    stream->first = next->next;
    stream->finished++;
    free(next);
    pthread_cond_broadcast(&task_finished);
  }
  pthread_mutex_unlock(&stream_lock);
  return NULL;
}

static void add_task(CUstream stream, struct simulator_mark after, struct simulator_work work) {
  if (!work.run && !work.release && is_reached(after))
    return;
  struct task *added = simulator_allocate(sizeof *added);
  *added = (struct task){NULL, now_us() + lateness_us(), after, work};
  stream->enqueued++;
  if (stream->first) {
    stream->last = stream->last->next = added;
    return;
  }
  stream->first = stream->last = added;
  start_detached_thread(drain, stream);
}

/* The legacy default stream waits for its device's blocking streams, and they wait for it. */
static void order_against_legacy_stream(CUstream stream) {
  if (stream->blocking && legacy_streams[stream->device])
    add_task(stream, end_of(legacy_streams[stream->device]), NO_WORK);
  for (CUstream other = streams; other && stream->legacy; other = other->next)
    if (other->blocking && other->device == stream->device)
      add_task(stream, end_of(other), NO_WORK);
}

struct simulator_mark stream_append(CUstream stream, struct simulator_mark after,
                                    struct simulator_work work) {
  if (stream->destroyed)
    simulator_violation("a stream was destroyed before work for it had been enqueued");
  order_against_legacy_stream(stream);
  if (work.chain)
    add_task(stream, *work.chain, NO_WORK);
  add_task(stream, after, work);
  if (work.chain)
    *work.chain = end_of(stream);
  return end_of(stream);
}

CUresult stream_submit(CUstream stream, struct simulator_work work) {
  RETURN_IF_FAILED(capture_check_stream(stream));
  if (stream->capture)
    capture_add(stream, work);
  else
    stream_append(stream, NO_MARK, work);
  return CUDA_SUCCESS;
}

CUresult stream_position(CUstream stream, struct position *out) {
  RETURN_IF_FAILED(capture_check_stream(stream));
  *out = stream->capture ? capture_add(stream, NO_WORK)
                         : (struct position){.mark = stream_append(stream, NO_MARK, NO_WORK)};
  return CUDA_SUCCESS;
}

CUresult stream_wait(CUstream stream, struct position position) {
  RETURN_IF_FAILED(capture_check_stream(stream));
  if (stream->capture || position.capture_id)
    return capture_wait(stream, position);
  stream_append(stream, position.mark, NO_WORK);
  return CUDA_SUCCESS;
}

static CUstream find(CUstream handle, int device) {
  if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    bool per_thread = handle == CU_STREAM_PER_THREAD;
    CUstream *slot = per_thread ? &per_thread_streams[device] : &legacy_streams[device];
    if (!*slot) {
      *slot = stream_add(device, per_thread);
      (*slot)->legacy = !per_thread;
    }
    return *slot;
  }
  for (CUstream stream = streams; stream; stream = stream->next)
    if (stream == handle && !stream->destroyed)
      return stream;
  simulator_violation("%p is not a stream, or was destroyed", (void *)handle);
}

/* ---- For the rest of the simulator ---- */

CUresult simulator_find_stream(CUstream handle, int device, CUstream *stream) {
  pthread_mutex_lock(&stream_lock);
  *stream = find(handle, device);
  pthread_mutex_unlock(&stream_lock);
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

void stream_set_context(CUstream stream, CUcontext context) {
  stream->context = context;
}

int stream_device(CUstream stream) {
  return stream->device;
}

CUresult simulator_submit(CUstream stream, struct simulator_work work) {
  pthread_mutex_lock(&stream_lock);
  CUresult result = stream_submit(stream, work);
  pthread_mutex_unlock(&stream_lock);
  if (result != CUDA_SUCCESS)
    work_release(work);
  return result;
}

CUresult simulator_order(CUstream earlier, CUstream later) {
  struct position reached;
  pthread_mutex_lock(&stream_lock);
  CUresult result = stream_position(earlier, &reached);
  if (result == CUDA_SUCCESS)
    result = stream_wait(later, reached);
  pthread_mutex_unlock(&stream_lock);
  return result;
}

void simulator_await(const struct simulator_mark *mark) {
  pthread_mutex_lock(&stream_lock);
  await(*mark);
  pthread_mutex_unlock(&stream_lock);
}

bool simulator_reached(const struct simulator_mark *mark) {
  pthread_mutex_lock(&stream_lock);
  bool reached = is_reached(*mark);
  pthread_mutex_unlock(&stream_lock);
  return reached;
}

void await_device(int device) {
  (void)simulator_inject("host wait");
  pthread_mutex_lock(&stream_lock);
  for (CUstream stream = streams; stream; stream = stream->next)
    if (stream->device == device)
      await(end_of(stream));
  pthread_mutex_unlock(&stream_lock);
  pools_note_synchronization();
}

/* Where the stream ends now, for the host to test or wait for. */
static CUresult find_end(CUstream stream, struct simulator_mark *end) {
  RETURN_IF_FAILED(check_unsafe_call());
  pthread_mutex_lock(&stream_lock);
  CUresult result = capture_check_wait(stream, stream->device);
  if (result == CUDA_SUCCESS)
    *end = stream_append(stream, NO_MARK, NO_WORK);
  pthread_mutex_unlock(&stream_lock);
  return result;
}

CUresult await_stream(CUstream stream) {
  struct simulator_mark end;
  RETURN_IF_FAILED(find_end(stream, &end));
  (void)simulator_inject("host wait");
  simulator_await(&end);
  pools_note_synchronization();
  return CUDA_SUCCESS;
}

/* ---- Entry points ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned int flags) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  pthread_mutex_lock(&stream_lock);
  *stream = stream_add(device, !(flags & CU_STREAM_NON_BLOCKING));
  pthread_mutex_unlock(&stream_lock);
  simulator_count(SIMULATOR_STREAM, +1);
  return CUDA_SUCCESS;
}

/* Returns at once; what the stream holds still runs. */
CUresult cuStreamDestroy(CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  if (stream != handle)
    return CUDA_ERROR_INVALID_HANDLE;
  pthread_mutex_lock(&stream_lock);
  if (stream->capture)
    simulator_violation("a stream was destroyed during its capture");
  stream->destroyed = true;
  pthread_mutex_unlock(&stream_lock);
  simulator_count(SIMULATOR_STREAM, -1);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  *context = stream->context;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  *id = stream->id;
  pthread_mutex_lock(&stream_lock);
  CUresult result = stream->capture ? capture_check_wait(stream, stream->device) : CUDA_SUCCESS;
  pthread_mutex_unlock(&stream_lock);
  return result;
}

CUresult cuStreamQuery(CUstream handle) {
  CUstream stream = NULL;
  struct simulator_mark end;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  RETURN_IF_FAILED(find_end(stream, &end));
  return simulator_reached(&end) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  return await_stream(stream);
}

CUresult cuCtxSynchronize(void) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  pthread_mutex_lock(&stream_lock);
  CUresult result = capture_check_wait(NULL, device);
  pthread_mutex_unlock(&stream_lock);
  if (result == CUDA_SUCCESS)
    await_device(device);
  return result;
}
