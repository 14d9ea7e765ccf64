#include "optimizer.h"

#include "../check.h"

#include <math.h>
#include <string.h>

#define MEAN_DECAY 0.9F
#define SQUARE_DECAY 0.999F
#define EPSILON 1e-8F

static c10d_dtensor in_model(const struct model *model, size_t parameter, c10d_tensor local) {
  c10d_placement placements[] = {model->placements[parameter], c10d_placement_replicate()};
  c10d_dtensor result;
  check(c10d_dtensor_wrap_on_mesh(model->mesh, local, model->shapes[parameter], placements,
                                  MESH_DIMS, &result));
  return result;
}

static c10d_dtensor zeros(const c10d_mesh *mesh, c10d_shape shape,
                          const c10d_placement *placements) {
  c10d_dtensor result;
  check(c10d_dtensor_alloc_on_mesh(mesh, shape, C10D_FLOAT32, C10D_CPU, placements, MESH_DIMS,
                                   &result));
  memset(result.local.data, 0, result.local.count * sizeof(float));
  return result;
}

void optimizer_create(struct model *model, bool sharded, struct optimizer *out) {
  *out = (struct optimizer){.model = model, .mean_bias = 1, .square_bias = 1};
  for (size_t i = 0; i < PARAMETERS; i++) {
    c10d_placement placements[] = {model->placements[i],
                                   sharded ? c10d_placement_shard(0) : c10d_placement_replicate()};
    c10d_dtensor whole_gradient = in_model(model, i, model->gradients[i]);
    out->whole_weights[i] = in_model(model, i, model->weights[i]);
    check(
        c10d_dtensor_view_on_mesh(&out->whole_weights[i], placements, MESH_DIMS, &out->weights[i]));
    check(c10d_dtensor_view_on_mesh(&whole_gradient, placements, MESH_DIMS, &out->gradients[i]));
    out->means[i] = zeros(model->mesh, model->shapes[i], placements);
    out->squares[i] = zeros(model->mesh, model->shapes[i], placements);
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
