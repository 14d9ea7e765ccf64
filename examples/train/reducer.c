#include "reducer.h"

#include "../check.h"

struct reducer {
  struct optimizer *optimizer;
  c10d_reduce_op op;
  size_t bucket_bytes;
  size_t bucket_end, ready_bytes; /* the parameters from bucket_end on have been sent */
  c10d_work *works[PARAMETERS];
  size_t work_count;
};

/* Each rank's gradient is a term of the true one. Replicated, the bucket becomes an allreduce.
 * Sharded, each rank gets only its own rows. */
static void send_bucket(struct reducer *reducer, size_t first, size_t count) {
  const struct optimizer *optimizer = reducer->optimizer;
  const struct model *model = optimizer->model;
  c10d_dtensor terms[PARAMETERS];
  for (size_t i = first; i < first + count; i++) {
    c10d_placement placements[] = {model->gradient_placements[i],
                                   c10d_placement_partial(reducer->op)};
    check(c10d_dtensor_wrap_on_mesh(model->mesh, model->gradients[i], model->shapes[i], placements,
                                    MESH_DIMS, &terms[i - first]));
  }
  c10d_call call = {.work = &reducer->works[reducer->work_count++]};
  check(c10d_dtensor_redistribute_many(&optimizer->gradients[first], terms, count, &call));
}

static void on_gradient(size_t parameter, void *context) {
  struct reducer *reducer = context;
  reducer->ready_bytes += reducer->optimizer->model->gradients[parameter].count * sizeof(float);
  if (reducer->ready_bytes < reducer->bucket_bytes && parameter > 0)
    return;
  send_bucket(reducer, parameter, reducer->bucket_end - parameter);
  reducer->bucket_end = parameter;
  reducer->ready_bytes = 0;
}

void backward_and_reduce(struct optimizer *optimizer, struct batch batch, double share,
                         size_t bucket_bytes) {
  /* Each rank has the mean over its own samples. AVG would overrate the ranks that have fewer. */
  struct reducer reducer = {.optimizer = optimizer,
                            .op = C10D_PREMUL_SUM(share),
                            .bucket_bytes = bucket_bytes,
                            .bucket_end = PARAMETERS};
  model_backward(optimizer->model, batch, on_gradient, &reducer);
  for (size_t i = 0; i < reducer.work_count; i++)
    check(c10d_work_wait(reducer.works[i]));
}
