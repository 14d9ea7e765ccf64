/* Scaling and clipping the 148 float32 gradients of GPT-2 (124M), against one copy of as many
 * bytes. Scaling reads and writes each element once, as the copy does. Clipping reads it once more.
 */
#include "gpu_bench.h"

#include "base/clock.h"
#include "base/numbers.h"

enum { ROUNDS = 9, LAYERS = 12, TENSORS = 4 + 12 * LAYERS };

struct model {
  struct bench *bench;
  c10d_tensor gradients[TENSORS], norm;
  size_t count, bytes;
  char *from, *to;
};

static void add_gradient(struct model *model, size_t count) {
  size_t bytes = count * sizeof(float);
  model->gradients[model->count++] = c10d_tensor_wrap(device_bytes(model->bench, bytes, 0x3c),
                                                      count, C10D_FLOAT32, model->bench->device);
  model->bytes += bytes;
}

static void add_gradients(struct model *model, size_t width, size_t vocabulary, size_t positions) {
  const size_t ends[] = {vocabulary * width, positions * width, width, width};
  const size_t layer[] = {width, width, 3 * width * width, 3 * width, width * width,     width,
                          width, width, 4 * width * width, 4 * width, 4 * width * width, width};
  for (size_t i = 0; i < LENGTH(ends); i++)
    add_gradient(model, ends[i]);
  for (size_t i = 0; i < LAYERS * LENGTH(layer); i++)
    add_gradient(model, layer[i % LENGTH(layer)]);
}

static void copy(const struct model *model, int round) {
  (void)round;
  MUST_SUCCEED(cuMemcpyAsync((uintptr_t)model->to, (uintptr_t)model->from, model->bytes,
                             model->bench->stream));
}

static void scale(const struct model *model, int round) {
  (void)round;
  must(c10d_foreach_mul(model->gradients, TENSORS, C10D_FACTOR(-1.0), model->bench->stream));
}

/* The limit falls, so that each round has something to clip. */
static void clip(const struct model *model, int round) {
  must(c10d_foreach_clip(model->norm, model->gradients, TENSORS, C10D_NORM_2, 0.01 / (1 + round),
                         model->bench->stream));
}

/* Gives the median time to the end, in microseconds. */
static double report_row(const struct model *model, const char *name,
                         void (*enqueue)(const struct model *, int), double yardstick) {
  double on_host[ROUNDS], in_all[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    int64_t start = clock_now();
    enqueue(model, round);
    on_host[round] = (double)(clock_now() - start) / MICROSECOND;
    MUST_SUCCEED(cuStreamSynchronize(model->bench->stream));
    in_all[round] = (double)(clock_now() - start) / MICROSECOND;
  }
  double time = median(in_all, ROUNDS);
  report(model->bench, "%12s %9.1f %9.1f %9.2f\n", name, median(on_host, ROUNDS), time,
         yardstick ? time / yardstick : 1);
  return time;
}

void measure_lists(struct bench *bench) {
  struct model model = {.bench = bench};
  if (bench->rehearsal)
    add_gradients(&model, 2, 16, 4);
  else
    add_gradients(&model, 768, 50257, 1024);
  model.norm =
      c10d_tensor_wrap(device_bytes(bench, sizeof(float), 0), 1, C10D_FLOAT32, bench->device);
  model.from = device_bytes(bench, model.bytes, 0);
  model.to = device_bytes(bench, model.bytes, 0);
  report(bench, "Time for GPT-2's %zu gradients, %zu bytes, in us\n", model.count, model.bytes);
  report(bench, "%12s %9s %9s %9s\n", "", "enqueue", "in all", "copies");
  double yardstick = report_row(&model, "copy", copy, 0);
  report_row(&model, "foreach_mul", scale, yardstick);
  report_row(&model, "foreach_clip", clip, yardstick);
  for (size_t i = 0; i < TENSORS; i++)
    MUST_SUCCEED(cuMemFree((uintptr_t)model.gradients[i].data));
  MUST_SUCCEED(cuMemFree((uintptr_t)model.norm.data));
  MUST_SUCCEED(cuMemFree((uintptr_t)model.from));
  MUST_SUCCEED(cuMemFree((uintptr_t)model.to));
}
