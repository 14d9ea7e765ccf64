/* Trains a character-level language model on a mesh of ranks. docs/training.md walks through it.
 *
 *   c10d run -n 4 train book.txt */
#include "../check.h"
#include "console.h"
#include "options.h"
#include "pieces.h"
#include "random.h"
#include "recovery.h"
#include "reducer.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <time.h>

enum { EXIT_USAGE = 2, REPORTS = 20 };

struct trainer {
  c10d_group *group;
  c10d_mesh *mesh; /* of the group; but with --pieces, of this rank alone */
  struct options options;
  struct position position;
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
  size_t rank = (size_t)c10d_mesh_coordinate(trainer->mesh, DATA);
  size_t ranks = (size_t)c10d_mesh_dim_size(trainer->mesh, DATA);
  const unsigned char *symbols = trainer->text.symbols.data;
  double starts = (double)(trainer->text.symbols.count - CONTEXT);
  struct batch *batch = &trainer->batch;
  batch->count = 0;
  for (size_t i = 0; i < trainer->options.batch; i++) {
    size_t start = (size_t)(random_fraction(&trainer->position.random) * starts);
    if (i % ranks == rank)
      batch->samples[batch->count++] = symbols + start;
  }
  trainer->share = (double)batch->count / (double)trainer->options.batch;
}

static void report(const struct trainer *trainer, size_t step, float norm,
                   struct progress *progress) {
  double loss = progress->loss_sum / (double)progress->steps;
  c10d_tensor tensor = c10d_tensor_wrap(&loss, 1, C10D_FLOAT64, C10D_CPU);
  check(c10d_allreduce(c10d_mesh_dim_group(trainer->mesh, DATA), tensor, tensor,
                       C10D_PREMUL_SUM(trainer->share), NULL));
  double now = seconds_now(), characters = (double)(progress->steps * trainer->options.batch);
  console_print("step %6zu/%zu  loss %.5f  gradient norm %.5f  %.0f characters/s\n", step,
                trainer->options.steps, loss, norm, characters / (now - progress->start_time));
  *progress = (struct progress){.start_time = now};
}

/* Leaves the next batch's gradient with the optimizer. False if a rank died instead. */
static bool find_gradient(struct trainer *trainer, double *loss) {
  const struct options *options = &trainer->options;
  struct position before = trainer->position;
  deal_batch(trainer);
  if (!options->pieces) {
    *loss = model_forward(&trainer->model, trainer->batch);
    backward_and_reduce(&trainer->optimizer, trainer->batch, trainer->share,
                        options->bucket_kib * 1024);
    return true;
  }
  c10d_status status =
      sum_pieces(trainer->group, &trainer->model, trainer->batch, options->pieces, loss);
  if (status == C10D_OK)
    return true;
  if (status != C10D_E_PEER)
    check(status);
  trainer->position = before;
  recover(&trainer->group, &trainer->optimizer, &trainer->position);
  console_silence(c10d_group_rank(trainer->group) != 0);
  console_print("going on after step %zu with %d ranks\n", trainer->position.steps,
                c10d_group_size(trainer->group));
  return false;
}

static bool train(struct trainer *trainer) {
  const struct options *options = &trainer->options;
  size_t report_interval = (options->steps + REPORTS - 1) / REPORTS;
  size_t kill_at = c10d_group_rank(trainer->group) == 0 ? options->kill_at : 0;
  struct progress progress = {.start_time = seconds_now()};
  while (trainer->position.steps < options->steps) {
    double loss;
    if (trainer->position.steps + 1 == kill_at)
      raise(SIGKILL);
    if (!find_gradient(trainer, &loss))
      continue;
    size_t step = ++trainer->position.steps;
    float norm = optimizer_clip(&trainer->optimizer, options->clip);
    if (!isfinite(norm)) /* all ranks have the same norm, so all stop */
      return console_error("the gradient is not finite in step %zu; lower --rate", step);
    optimizer_step(&trainer->optimizer, options->rate);
    progress.loss_sum += loss;
    progress.steps++;
    if (step == 1 || step % report_interval == 0 || step == options->steps)
      report(trainer, step, norm, &progress);
  }
  return true;
}

/* FNV-1a, of each whole parameter. */
static uint64_t hash_weights(const struct optimizer *optimizer) {
  const c10d_placement replicated[] = {c10d_placement_replicate(), c10d_placement_replicate()};
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < PARAMETERS; i++) {
    const c10d_dtensor *own = &optimizer->whole_weights[i];
    c10d_dtensor whole;
    check(c10d_dtensor_alloc_on_mesh(optimizer->model->mesh, own->shape, C10D_FLOAT32, C10D_CPU,
                                     replicated, MESH_DIMS, &whole));
    check(c10d_dtensor_redistribute(&whole, own, NULL));
    const unsigned char *bytes = whole.local.data;
    for (size_t at = 0; at < whole.local.count * sizeof(float); at++)
      hash = (hash ^ bytes[at]) * UINT64_C(0x100000001b3);
    check(c10d_tensor_free(whole.local));
  }
  return hash;
}

static bool weights_are_finite(const struct optimizer *optimizer) {
  float largest = 0;
  check(c10d_dtensor_norm(C10D_TENSOR(&largest, 1), optimizer->whole_weights, PARAMETERS,
                          C10D_NORM_MAX, NULL));
  return isfinite(largest);
}

static bool confirm_weights(const struct trainer *trainer) {
  uint64_t hash = hash_weights(&trainer->optimizer), largest[] = {hash, ~hash};
  c10d_tensor tensor = c10d_tensor_wrap(largest, 2, C10D_UINT64, C10D_CPU);
  check(c10d_allreduce(trainer->group, tensor, tensor, C10D_MAX, NULL));
  if (largest[0] != ~largest[1]) /* the largest hash is not the smallest */
    return console_error("the ranks' weights differ; give all ranks the same options");
  if (!weights_are_finite(&trainer->optimizer)) /* no later gradient shows the last step's harm */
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
    unsigned char symbol = model_draw(&trainer->model, before, &trainer->position.random);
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
    weights += c10d_shape_count(trainer->model.shapes[i]);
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
  size_t ranks = (size_t)c10d_mesh_dim_size(trainer->mesh, DATA);
  size_t largest_batch = (options->batch + ranks - 1) / ranks;
  trainer->batch.samples = calloc(largest_batch, sizeof *trainer->batch.samples);
  if (!trainer->batch.samples) {
    perror("train");
    exit(EXIT_FAILURE);
  }
  trainer->position.random = options->seed;
  model_create(trainer->mesh, trainer->text.alphabet_size, options->width, largest_batch,
               &trainer->position.random, &trainer->model);
  optimizer_create(&trainer->model, options->shard, &trainer->optimizer);

  print_plan(trainer);
  bool trained = train(trainer) && confirm_weights(trainer);
  if (trained && options->sample > 0 && c10d_mesh_coordinate(trainer->mesh, DATA) == 0)
    print_sample(trainer);

  optimizer_free(&trainer->optimizer);
  model_free(&trainer->model);
  free(trainer->batch.samples);
  return trained;
}

static bool train_on_mesh(struct trainer *trainer) {
  int tensor_ranks = (int)trainer->options.tensor_ranks;
  c10d_group *alone = NULL;
  if (c10d_group_size(trainer->group) % tensor_ranks)
    return console_error("the number of ranks must be a multiple of --tensor");
  if (trainer->options.pieces) /* a job of its own, so that no other rank's death fails it */
    check(c10d_group_create(&(c10d_group_options){.size = 1}, &alone));
  c10d_mesh_dim dims[] = {[TENSOR] = {"tensor", tensor_ranks}, [DATA] = {"data", -1}};
  check(c10d_mesh_create(alone ? alone : trainer->group, dims, MESH_DIMS, &trainer->mesh));
  bool trained = train_on_text(trainer);
  check(c10d_mesh_destroy(trainer->mesh));
  check(c10d_group_destroy(alone));
  return trained;
}

static int run(struct trainer *trainer, int argc, char **argv) {
  if (!options_parse(argc, argv, &trainer->options))
    return EXIT_USAGE;
  if (trainer->options.help) {
    console_print("%s", options_help);
    return EXIT_SUCCESS;
  }
  if (!text_load(trainer->group, trainer->options.path, CONTEXT + 1, &trainer->text))
    return EXIT_FAILURE;
  bool trained = train_on_mesh(trainer);
  text_free(&trainer->text);
  return trained ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
  struct trainer trainer = {0};
  check(c10d_group_create(NULL, &trainer.group));
  console_silence(c10d_group_rank(trainer.group) != 0);
  int status = run(&trainer, argc, argv);
  if (status != EXIT_SUCCESS) /* a launcher would end rank 0 before it has said why */
    check(c10d_barrier(trainer.group, NULL));
  check(c10d_group_destroy(trainer.group));
  if (ferror(stdout)) {
    console_error("cannot write to the standard output");
    return EXIT_FAILURE;
  }
  return status;
}
