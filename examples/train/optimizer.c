#include "optimizer.h"

#include "../check.h"

#include <math.h>
#include <string.h>

#define MEAN_DECAY 0.9F
#define SQUARE_DECAY 0.999F
#define EPSILON 1e-8F

static c10d_dtensor replicated(c10d_group *group, c10d_tensor tensor, c10d_shape shape) {
  c10d_dtensor result;
  check(c10d_dtensor_wrap(group, tensor, shape, c10d_placement_replicate(), &result));
  return result;
}

static c10d_dtensor zeros(c10d_group *group, c10d_shape shape, c10d_placement placement) {
  c10d_dtensor result;
  check(c10d_dtensor_alloc(group, shape, C10D_FLOAT32, C10D_CPU, placement, &result));
  memset(result.local.data, 0, result.local.count * sizeof(float));
  return result;
}

void optimizer_create(c10d_group *group, struct model *model, bool sharded, struct optimizer *out) {
  *out = (struct optimizer){.group = group, .model = model, .mean_bias = 1, .square_bias = 1};
  c10d_placement placement = sharded ? c10d_placement_shard(0) : c10d_placement_replicate();
  for (size_t i = 0; i < PARAMETERS; i++) {
    c10d_shape shape = model->shapes[i];
    c10d_dtensor whole_gradient = replicated(group, model->gradients[i], shape);
    out->whole_weights[i] = replicated(group, model->weights[i], shape);
    check(c10d_dtensor_view(&out->whole_weights[i], placement, &out->weights[i]));
    check(c10d_dtensor_view(&whole_gradient, placement, &out->gradients[i]));
    out->means[i] = zeros(group, shape, placement);
    out->squares[i] = zeros(group, shape, placement);
  }
}

void optimizer_free(struct optimizer *optimizer) {
  for (size_t i = 0; i < PARAMETERS; i++) {
    check(c10d_tensor_free(optimizer->means[i].local));
    check(c10d_tensor_free(optimizer->squares[i].local));
  }
}

float optimizer_clip(struct optimizer *optimizer, double max_norm) {
  float norm = 0;
  c10d_tensor out = c10d_tensor_wrap(&norm, 1, C10D_FLOAT32, C10D_CPU);
  check(c10d_dtensor_clip(out, optimizer->gradients, PARAMETERS, C10D_NORM_2, max_norm, NULL));
  return norm;
}

static void update_local(struct optimizer *optimizer, size_t parameter, double rate) {
  const float *gradient = optimizer->gradients[parameter].local.data;
  float *weight = optimizer->weights[parameter].local.data;
  float *mean = optimizer->means[parameter].local.data;
  float *square = optimizer->squares[parameter].local.data;
  float step = (float)(rate / (1 - optimizer->mean_bias));
  float square_scale = (float)(1 / (1 - optimizer->square_bias));
  for (size_t i = 0; i < optimizer->weights[parameter].local.count; i++) {
    mean[i] = MEAN_DECAY * mean[i] + (1 - MEAN_DECAY) * gradient[i];
    square[i] = SQUARE_DECAY * square[i] + (1 - SQUARE_DECAY) * gradient[i] * gradient[i];
    weight[i] -= step * mean[i] / (sqrtf(square[i] * square_scale) + EPSILON);
  }
}

void optimizer_step(struct optimizer *optimizer, double rate) {
  optimizer->mean_bias *= MEAN_DECAY;
  optimizer->square_bias *= SQUARE_DECAY;
  for (size_t i = 0; i < PARAMETERS; i++)
    update_local(optimizer, i, rate);
  /* From shards this is an allgather in place. Replicated, it does nothing. */
  check(c10d_dtensor_redistribute_many(optimizer->whole_weights, optimizer->weights, PARAMETERS,
                                       NULL));
}
