/* Predicts a symbol from the CONTEXT before it: their embeddings, side by side, go through two tanh
 * layers and a softmax.
 *
 * The ranks along the mesh's tensor dimension share out the first layer's units. Each has those
 * columns of the first matrix and those rows of the second, so a pass needs one allreduce. */
#pragma once

#include <c10d/c10d.h>

enum {
  CONTEXT = 8,
  LAYERS = 3,
  PARAMETERS = 1 + 2 * LAYERS, /* the embeddings, then each layer's matrix and bias */
};

/* The mesh's dimensions. In this order, the optimizer's shards are parts of the model's. */
enum { TENSOR, DATA, MESH_DIMS };

struct model {
  const c10d_mesh *mesh;
  c10d_shape shapes[PARAMETERS];
  c10d_placement placements[PARAMETERS], gradient_placements[PARAMETERS]; /* along TENSOR */
  c10d_tensor weights[PARAMETERS], gradients[PARAMETERS];                 /* local, and float32 */
  c10d_tensor results; /* the gradients end to end, and then room for a `loss` */
  float *loss;

  /* Layer i reads level i and writes level i + 1. A level has a row of widths[i] for each sample,
   * and `slopes` has the loss's derivative by each value. */
  size_t widths[LAYERS + 1];
  c10d_tensor values[LAYERS + 1], slopes[LAYERS + 1];
};

/* Each sample points to CONTEXT symbols, and the one that follows them. */
struct batch {
  const unsigned char **samples;
  size_t count;
};

/* `largest_batch` is at least 1. */
void model_create(const c10d_mesh *mesh, size_t alphabet_size, size_t width, size_t largest_batch,
                  uint64_t *random, struct model *out);
void model_free(struct model *model);

/* The batch's mean cross-entropy in nats, or 0 if it is empty. Collective along TENSOR. */
double model_forward(struct model *model, struct batch batch);

/* Called for each parameter, from the last to the first, once the backward pass is done with its
 * gradient. */
typedef void gradient_hook(size_t parameter, void *context);

/* Sets the gradients of the loss that model_forward has just returned for this batch. The hook may
 * be NULL. */
void model_backward(struct model *model, struct batch batch, gradient_hook *hook, void *context);

/* Draws a symbol to follow the CONTEXT in `before`. Collective along TENSOR. */
unsigned char model_draw(struct model *model, const unsigned char *before, uint64_t *random);
