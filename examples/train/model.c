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

static void add_parameter(struct model *model, size_t index, c10d_shape shape, double largest,
                          uint64_t *random) {
  size_t count = c10d_shape_count(shape);
  model->shapes[index] = shape;
  check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &model->weights[index]));
  check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &model->gradients[index]));
  float *weights = model->weights[index].data;
  for (size_t i = 0; i < count; i++)
    weights[i] = (float)((2 * random_fraction(random) - 1) * largest);
}

void model_create(size_t alphabet_size, size_t width, size_t largest_batch, uint64_t *random,
                  struct model *out) {
  *out = (struct model){.widths = {CONTEXT * EMBEDDING_WIDTH, width, width, alphabet_size}};
  add_parameter(out, EMBEDDINGS, (c10d_shape){2, {alphabet_size, EMBEDDING_WIDTH}}, 1, random);
  for (size_t layer = 0; layer < LAYERS; layer++) {
    size_t inputs = out->widths[layer], outputs = out->widths[layer + 1];
    double largest = 1 / sqrt((double)inputs);
    add_parameter(out, matrix_of(layer), (c10d_shape){2, {inputs, outputs}}, largest, random);
    add_parameter(out, bias_of(layer), (c10d_shape){1, {outputs}}, 0, random);
  }
  for (size_t level = 0; level <= LAYERS; level++) {
    size_t count = largest_batch * out->widths[level];
    check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &out->values[level]));
    check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &out->slopes[level]));
  }
}

void model_free(struct model *model) {
  for (size_t i = 0; i < PARAMETERS; i++) {
    check(c10d_tensor_free(model->weights[i]));
    check(c10d_tensor_free(model->gradients[i]));
  }
  for (size_t level = 0; level <= LAYERS; level++) {
    check(c10d_tensor_free(model->values[level]));
    check(c10d_tensor_free(model->slopes[level]));
  }
}

/* ---- Forward. ---- */

static void layer_forward(struct model *model, size_t layer, size_t sample) {
  size_t inputs = model->widths[layer], outputs = model->widths[layer + 1];
  const float *in = row(model->values[layer], sample, inputs);
  float *out = row(model->values[layer + 1], sample, outputs);
  memcpy(out, model->weights[bias_of(layer)].data, outputs * sizeof *out);
  for (size_t i = 0; i < inputs; i++)
    add_scaled(out, row(model->weights[matrix_of(layer)], i, outputs), in[i], outputs);
  for (size_t i = 0; layer + 1 < LAYERS && i < outputs; i++)
    out[i] = tanhf(out[i]);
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

/* Fills row `sample` of each level, and returns the last: each symbol's log-probability. */
static const float *predict(struct model *model, const unsigned char *before, size_t sample) {
  float *in = row(model->values[0], sample, model->widths[0]);
  for (size_t i = 0; i < CONTEXT; i++)
    memcpy(in + i * EMBEDDING_WIDTH, row(model->weights[EMBEDDINGS], before[i], EMBEDDING_WIDTH),
           EMBEDDING_WIDTH * sizeof *in);
  for (size_t layer = 0; layer < LAYERS; layer++)
    layer_forward(model, layer, sample);
  float *scores = row(model->values[LAYERS], sample, model->widths[LAYERS]);
  log_softmax(scores, model->widths[LAYERS]);
  return scores;
}

double model_forward(struct model *model, struct batch batch) {
  double loss = 0;
  for (size_t sample = 0; sample < batch.count; sample++) {
    const unsigned char *symbols = batch.samples[sample];
    loss -= predict(model, symbols, sample)[symbols[CONTEXT]] / (double)batch.count;
  }
  return loss;
}

unsigned char model_draw(struct model *model, const unsigned char *before, uint64_t *random) {
  const float *log_probabilities = predict(model, before, 0);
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
    hook(bias_of(layer), context);
    hook(matrix_of(layer), context);
  }
  embeddings_backward(model, batch);
  hook(EMBEDDINGS, context);
}
