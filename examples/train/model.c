#include "model.h"

#include "../check.h"
#include "random.h"

#include <math.h>
#include <string.h>

enum { EMBEDDING_WIDTH = 16, EMBEDDINGS = 0 };

static size_t matrix_of(size_t layer) {
  return 1 + 2 * layer;
}

static size_t bias_of(size_t layer) {
  return 2 + 2 * layer;
}

static float *row(c10d_tensor matrix, size_t index, size_t width) {
  return (float *)matrix.data + index * width;
}

static void add_scaled(float *restrict to, const float *restrict from, float scale, size_t count) {
  for (size_t i = 0; i < count; i++)
    to[i] += scale * from[i];
}

static float dot(const float *a, const float *b, size_t count) {
  float sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += a[i] * b[i];
  return sum;
}

/* Every rank draws all of it, and keeps its part. */
static void add_parameter(struct model *model, size_t index, c10d_shape shape, double largest,
                          uint64_t *random) {
  c10d_tensor drawn;
  check(c10d_tensor_alloc(c10d_shape_count(shape), C10D_FLOAT32, C10D_CPU, &drawn));
  for (size_t i = 0; i < drawn.count; i++)
    ((float *)drawn.data)[i] = (float)((2 * random_fraction(random) - 1) * largest);
  c10d_placement placement = index == matrix_of(0) ? c10d_placement_shard(1)
                             : index == bias_of(0) || index == matrix_of(1)
                                 ? c10d_placement_shard(0)
                                 : c10d_placement_replicate();
  c10d_dtensor whole = c10d_dtensor_plain(drawn, shape), own;
  check(c10d_dtensor_alloc(c10d_mesh_dim_group(model->mesh, TENSOR), shape, C10D_FLOAT32, C10D_CPU,
                           placement, &own));
  check(c10d_dtensor_redistribute(&own, &whole, NULL));
  check(c10d_tensor_free(drawn));
  model->shapes[index] = shape;
  model->weights[index] = own.local;
  model->placements[index] = placement;
  /* Each rank's units have a share in the embeddings' gradient. */
  model->gradient_placements[index] =
      index == EMBEDDINGS ? c10d_placement_partial(C10D_SUM) : placement;
}

static void add_gradients(struct model *model) {
  size_t count = 0;
  for (size_t i = 0; i < PARAMETERS; i++)
    count += model->weights[i].count;
  check(c10d_tensor_alloc(count + 1, C10D_FLOAT32, C10D_CPU, &model->results));
  float *next = model->results.data;
  for (size_t i = 0; i < PARAMETERS; next += model->weights[i++].count)
    model->gradients[i] = C10D_TENSOR(next, model->weights[i].count);
  model->loss = next;
}

void model_create(const c10d_mesh *mesh, size_t alphabet_size, size_t width, size_t largest_batch,
                  uint64_t *random, struct model *out) {
  *out = (struct model){mesh, .widths = {CONTEXT * EMBEDDING_WIDTH, width, width, alphabet_size}};
  add_parameter(out, EMBEDDINGS, (c10d_shape){2, {alphabet_size, EMBEDDING_WIDTH}}, 1, random);
  for (size_t layer = 0; layer < LAYERS; layer++) {
    size_t inputs = out->widths[layer], outputs = out->widths[layer + 1];
    double largest = 1 / sqrt((double)inputs);
    add_parameter(out, matrix_of(layer), (c10d_shape){2, {inputs, outputs}}, largest, random);
    add_parameter(out, bias_of(layer), (c10d_shape){1, {outputs}}, 0, random);
  }
  add_gradients(out);
  out->widths[1] = out->weights[bias_of(0)].count;
  for (size_t level = 0; level <= LAYERS; level++) {
    size_t count = largest_batch * out->widths[level];
    check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &out->values[level]));
    check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &out->slopes[level]));
  }
}

void model_free(struct model *model) {
  for (size_t i = 0; i < PARAMETERS; i++)
    check(c10d_tensor_free(model->weights[i]));
  check(c10d_tensor_free(model->results));
  for (size_t level = 0; level <= LAYERS; level++) {
    check(c10d_tensor_free(model->values[level]));
    check(c10d_tensor_free(model->slopes[level]));
  }
}

/* ---- Forward. ---- */

static void layer_forward(struct model *model, size_t layer, size_t samples) {
  size_t inputs = model->widths[layer], outputs = model->widths[layer + 1];
  bool is_partial = layer == 1; /* a rank has only some of its inputs */
  float *all = model->values[layer + 1].data;
  memset(all, 0, samples * outputs * sizeof *all);
  for (size_t sample = 0; sample < samples; sample++) {
    const float *in = row(model->values[layer], sample, inputs);
    float *out = all + sample * outputs;
    if (!is_partial || c10d_mesh_coordinate(model->mesh, TENSOR) == 0)
      memcpy(out, model->weights[bias_of(layer)].data, outputs * sizeof *out);
    for (size_t i = 0; i < inputs; i++)
      add_scaled(out, row(model->weights[matrix_of(layer)], i, outputs), in[i], outputs);
  }
  c10d_tensor sums = C10D_TENSOR(all, samples * outputs);
  if (is_partial)
    check(c10d_allreduce(c10d_mesh_dim_group(model->mesh, TENSOR), sums, sums, C10D_SUM, NULL));
  for (size_t i = 0; layer + 1 < LAYERS && i < sums.count; i++)
    all[i] = tanhf(all[i]);
}

static void log_softmax(float *scores, size_t count) {
  float top = scores[0], sum = 0;
  for (size_t i = 1; i < count; i++)
    top = fmaxf(top, scores[i]);
  for (size_t i = 0; i < count; i++)
    sum += expf(scores[i] - top);
  float log_sum = logf(sum);
  for (size_t i = 0; i < count; i++)
    scores[i] = scores[i] - top - log_sum;
}

/* Fills a row of each level for each sample. The last has each symbol's log-probability. */
static void predict(struct model *model, struct batch batch) {
  for (size_t sample = 0; sample < batch.count; sample++) {
    float *in = row(model->values[0], sample, model->widths[0]);
    for (size_t i = 0; i < CONTEXT; i++)
      memcpy(in + i * EMBEDDING_WIDTH,
             row(model->weights[EMBEDDINGS], batch.samples[sample][i], EMBEDDING_WIDTH),
             EMBEDDING_WIDTH * sizeof *in);
  }
  for (size_t layer = 0; layer < LAYERS; layer++)
    layer_forward(model, layer, batch.count);
  for (size_t sample = 0; sample < batch.count; sample++)
    log_softmax(row(model->values[LAYERS], sample, model->widths[LAYERS]), model->widths[LAYERS]);
}

double model_forward(struct model *model, struct batch batch) {
  double loss = 0;
  predict(model, batch);
  for (size_t sample = 0; sample < batch.count; sample++) {
    const float *log_probabilities = row(model->values[LAYERS], sample, model->widths[LAYERS]);
    loss -= log_probabilities[batch.samples[sample][CONTEXT]] / (double)batch.count;
  }
  return loss;
}

unsigned char model_draw(struct model *model, const unsigned char *before, uint64_t *random) {
  predict(model, (struct batch){&before, 1});
  const float *log_probabilities = model->values[LAYERS].data;
  double left = random_fraction(random);
  size_t symbol = 0;
  for (; symbol + 1 < model->widths[LAYERS]; symbol++) {
    left -= expf(log_probabilities[symbol]);
    if (left < 0)
      break;
  }
  return (unsigned char)symbol;
}

/* ---- Backward. ---- */

static c10d_tensor cleared(c10d_tensor tensor) {
  memset(tensor.data, 0, tensor.count * sizeof(float));
  return tensor;
}

static void loss_backward(struct model *model, struct batch batch) {
  size_t width = model->widths[LAYERS];
  for (size_t sample = 0; sample < batch.count; sample++) {
    const float *log_probabilities = row(model->values[LAYERS], sample, width);
    float *slopes = row(model->slopes[LAYERS], sample, width);
    for (size_t symbol = 0; symbol < width; symbol++) {
      float wanted = symbol == batch.samples[sample][CONTEXT] ? 1 : 0;
      slopes[symbol] = (expf(log_probabilities[symbol]) - wanted) / (float)batch.count;
    }
  }
}

static void layer_backward(struct model *model, size_t layer, size_t samples) {
  size_t inputs = model->widths[layer], outputs = model->widths[layer + 1];
  c10d_tensor matrix = model->weights[matrix_of(layer)];
  c10d_tensor matrix_gradient = cleared(model->gradients[matrix_of(layer)]);
  c10d_tensor bias_gradient = cleared(model->gradients[bias_of(layer)]);
  for (size_t sample = 0; sample < samples; sample++) {
    const float *in = row(model->values[layer], sample, inputs);
    const float *out_slopes = row(model->slopes[layer + 1], sample, outputs);
    float *in_slopes = row(model->slopes[layer], sample, inputs);
    add_scaled(bias_gradient.data, out_slopes, 1, outputs);
    for (size_t i = 0; i < inputs; i++) {
      add_scaled(row(matrix_gradient, i, outputs), out_slopes, in[i], outputs);
      in_slopes[i] = dot(row(matrix, i, outputs), out_slopes, outputs);
      if (layer > 0) /* back through the tanh of the layer below */
        in_slopes[i] *= 1 - in[i] * in[i];
    }
  }
}

static void embeddings_backward(struct model *model, struct batch batch) {
  c10d_tensor gradient = cleared(model->gradients[EMBEDDINGS]);
  for (size_t sample = 0; sample < batch.count; sample++) {
    const float *slopes = row(model->slopes[0], sample, model->widths[0]);
    for (size_t i = 0; i < CONTEXT; i++)
      add_scaled(row(gradient, batch.samples[sample][i], EMBEDDING_WIDTH),
                 slopes + i * EMBEDDING_WIDTH, 1, EMBEDDING_WIDTH);
  }
}

void model_backward(struct model *model, struct batch batch, gradient_hook *hook, void *context) {
  loss_backward(model, batch);
  for (size_t layer = LAYERS; layer-- > 0;) {
    layer_backward(model, layer, batch.count);
    if (hook) {
      hook(bias_of(layer), context);
      hook(matrix_of(layer), context);
    }
  }
  embeddings_backward(model, batch);
  if (hook)
    hook(EMBEDDINGS, context);
}
