/* Trains a character-level language model, data-parallel. docs/training.md walks through it.
 *
 *   c10d run -n 4 train book.txt */
#include "../check.h"
#include "console.h"
#include "options.h"
#include "random.h"
#include "reducer.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum { EXIT_USAGE = 2, REPORTS = 20 };

struct trainer {
  c10d_group *group;
  struct options options;
  uint64_t random; /* the same on all ranks */
  struct text text;
  struct batch batch; /* this rank's part */
  double share;       /* of the whole batch */
  struct model model;
  struct optimizer optimizer;
};

/* What has happened since the last report. */
struct progress {
  size_t steps;
  double loss_sum, start_time;
};

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* All ranks draw the same samples, which are dealt out like cards. So the batches do not depend on
 * the number of ranks, and a rank may get one sample fewer than another, or none. */
static void deal_batch(struct trainer *trainer) {
  size_t rank = (size_t)c10d_group_rank(trainer->group);
  size_t ranks = (size_t)c10d_group_size(trainer->group);
  const unsigned char *symbols = trainer->text.symbols.data;
  double starts = (double)(trainer->text.symbols.count - CONTEXT);
  struct batch *batch = &trainer->batch;
  batch->count = 0;
  for (size_t i = 0; i < trainer->options.batch; i++) {
    size_t start = (size_t)(random_fraction(&trainer->random) * starts);
    if (i % ranks == rank)
      batch->samples[batch->count++] = symbols + start;
  }
  trainer->share = (double)batch->count / (double)trainer->options.batch;
}

static void report(const struct trainer *trainer, size_t step, float norm,
                   struct progress *progress) {
  double loss = progress->loss_sum / (double)progress->steps;
  c10d_tensor tensor = c10d_tensor_wrap(&loss, 1, C10D_FLOAT64, C10D_CPU);
  check(c10d_allreduce(trainer->group, tensor, tensor, C10D_PREMUL_SUM(trainer->share), NULL));
  double now = seconds_now(), characters = (double)(progress->steps * trainer->options.batch);
  console_print("step %6zu/%zu  loss %.5f  gradient norm %.5f  %.0f characters/s\n", step,
                trainer->options.steps, loss, norm, characters / (now - progress->start_time));
  *progress = (struct progress){.start_time = now};
}

static bool train(struct trainer *trainer) {
  const struct options *options = &trainer->options;
  size_t report_interval = (options->steps + REPORTS - 1) / REPORTS;
  struct progress progress = {.start_time = seconds_now()};
  for (size_t step = 1; step <= options->steps; step++) {
    deal_batch(trainer);
    progress.loss_sum += model_forward(&trainer->model, trainer->batch);
    backward_and_reduce(&trainer->optimizer, trainer->batch, trainer->share,
                        options->bucket_kib * 1024);
    float norm = optimizer_clip(&trainer->optimizer, options->clip);
    if (!isfinite(norm)) /* all ranks have the same norm, so all stop */
      return console_error("the gradient is not finite in step %zu; lower --rate", step);
    optimizer_step(&trainer->optimizer, options->rate);
    progress.steps++;
    if (step == 1 || step % report_interval == 0 || step == options->steps)
      report(trainer, step, norm, &progress);
  }
  return true;
}

/* FNV-1a. */
static uint64_t hash_weights(const struct model *model) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < PARAMETERS; i++) {
    const unsigned char *bytes = model->weights[i].data;
    for (size_t at = 0; at < model->weights[i].count * sizeof(float); at++)
      hash = (hash ^ bytes[at]) * UINT64_C(0x100000001b3);
  }
  return hash;
}

static bool weights_are_finite(const struct model *model) {
  float largest = 0;
  c10d_tensor norm = c10d_tensor_wrap(&largest, 1, C10D_FLOAT32, C10D_CPU);
  check(c10d_foreach_norm(norm, model->weights, PARAMETERS, C10D_NORM_MAX, NULL));
  return isfinite(largest);
}

static bool confirm_weights(const struct trainer *trainer) {
  uint64_t hash = hash_weights(&trainer->model), largest[] = {hash, ~hash};
  c10d_tensor tensor = c10d_tensor_wrap(largest, 2, C10D_UINT64, C10D_CPU);
  check(c10d_allreduce(trainer->group, tensor, tensor, C10D_MAX, NULL));
  if (largest[0] != ~largest[1]) /* the largest hash is not the smallest */
    return console_error("the ranks' weights differ; give all ranks the same options");
  if (!weights_are_finite(&trainer->model)) /* no later gradient shows the last step's harm */
    return console_error("the last step left weights that are not finite; lower --rate");
  console_print("weights %016" PRIx64 " on every rank\n", hash);
  return true;
}

/* Goes on from the start of the text. */
static void print_sample(struct trainer *trainer) {
  unsigned char before[CONTEXT];
  memcpy(before, trainer->text.symbols.data, CONTEXT);
  console_print("\n");
  for (size_t i = 0; i < trainer->options.sample; i++) {
    unsigned char symbol = model_draw(&trainer->model, before, &trainer->random);
    memmove(before, before + 1, CONTEXT - 1);
    before[CONTEXT - 1] = symbol;
    unsigned char byte = trainer->text.alphabet[symbol];
    if (byte >= ' ' || byte == '\n' || byte == '\t') /* the rest would steer a terminal */
      console_print("%c", byte);
  }
  console_print("\n");
}

static void print_plan(const struct trainer *trainer) {
  size_t weights = 0, state = 0;
  for (size_t i = 0; i < PARAMETERS; i++) {
    weights += trainer->model.weights[i].count;
    state += trainer->optimizer.means[i].local.count;
  }
  console_print("text: %zu characters, %zu different\n", trainer->text.symbols.count,
                trainer->text.alphabet_size);
  console_print("ranks: %d, over %s\n", c10d_group_size(trainer->group),
                c10d_group_backend(trainer->group, C10D_CPU));
  console_print("model: %zu weights; rank 0 has the optimizer's state for %zu\n", weights, state);
}

static bool train_on_text(struct trainer *trainer) {
  const struct options *options = &trainer->options;
  size_t ranks = (size_t)c10d_group_size(trainer->group);
  size_t largest_batch = (options->batch + ranks - 1) / ranks;
  trainer->batch.samples = calloc(largest_batch, sizeof *trainer->batch.samples);
  if (!trainer->batch.samples) {
    perror("train");
    exit(EXIT_FAILURE);
  }
  trainer->random = options->seed;
  model_create(trainer->text.alphabet_size, options->width, largest_batch, &trainer->random,
               &trainer->model);
  optimizer_create(trainer->group, &trainer->model, options->shard, &trainer->optimizer);

  print_plan(trainer);
  bool trained = train(trainer) && confirm_weights(trainer);
  if (trained && options->sample > 0 && c10d_group_rank(trainer->group) == 0)
    print_sample(trainer);

  optimizer_free(&trainer->optimizer);
  model_free(&trainer->model);
  free(trainer->batch.samples);
  return trained;
}

static int run(c10d_group *group, int argc, char **argv) {
  struct trainer trainer = {.group = group};
  if (!options_parse(argc, argv, &trainer.options))
    return EXIT_USAGE;
  if (trainer.options.help) {
    console_print("%s", options_help);
    return EXIT_SUCCESS;
  }
  if (!text_load(group, trainer.options.path, CONTEXT + 1, &trainer.text))
    return EXIT_FAILURE;
  bool trained = train_on_text(&trainer);
  text_free(&trainer.text);
  return trained ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
  c10d_group *group;
  check(c10d_group_create(NULL, &group));
  if (c10d_group_rank(group) != 0)
    console_silence();
  int status = run(group, argc, argv);
  if (status != EXIT_SUCCESS) /* a launcher would end rank 0 before it has said why */
    check(c10d_barrier(group, NULL));
  check(c10d_group_destroy(group));
  if (ferror(stdout)) {
    console_error("cannot write to the standard output");
    return EXIT_FAILURE;
  }
  return status;
}
