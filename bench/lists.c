/* Times the calls on lists of float32 tensors against one memcpy of as many bytes. Each round runs
 * both, and a figure is the median of the rounds' ratios: 1 is memcpy's bandwidth. */
#include <c10d/c10d.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 15, BYTES_PER_ROUND = 64 << 20 };

enum layout { ONE_BUFFER, SEPARATE, SHUFFLED };
static const char *const layout_names[] = {"one buffer", "separate", "separate, shuffled"};

static const struct shape {
  size_t tensors, floats;
  enum layout layout;
} shapes[] = {{1000, 256, ONE_BUFFER},
              {1000, 256, SEPARATE},
              {1000, 256, SHUFFLED},
              {4, 1 << 18, SEPARATE},
              {4, 1 << 22, SEPARATE}};

struct scene {
  struct shape shape;
  size_t bytes;
  c10d_tensor *list;
  float *buffer, *from, *to;
};

typedef c10d_status operation(const struct scene *scene);

static c10d_status copy(const struct scene *scene) {
  memcpy(scene->to, scene->from, scene->bytes);
  __asm__ volatile("" : : "r"(scene->to) : "memory"); /* so that no copy is left out */
  return C10D_OK;
}

/* By -1, so that the values stay normal numbers. */
static c10d_status multiply(const struct scene *scene) {
  return c10d_foreach_mul(scene->list, scene->shape.tensors, C10D_FACTOR(-1.0), NULL);
}

static c10d_status divide(const struct scene *scene) {
  return c10d_foreach_div(scene->list, scene->shape.tensors, C10D_FACTOR(-1.0), NULL);
}

static c10d_status measure(const struct scene *scene) {
  double norm;
  return c10d_foreach_norm(c10d_tensor_wrap(&norm, 1, C10D_FLOAT64, C10D_CPU), scene->list,
                           scene->shape.tensors, C10D_NORM_2, NULL);
}

static _Noreturn void fail(const char *reason) {
  fprintf(stderr, "lists_bench: %s\n", reason);
  exit(EXIT_FAILURE);
}

static void *allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (!memory)
    fail("out of memory");
  return memset(memory, 0x3f, bytes);
}

/* Not wall time, of which a shared machine gives much to others. */
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The first call only warms the caches. */
static double seconds_for(operation *run, const struct scene *scene) {
  double start = 0;
  for (size_t call = 0; call <= BYTES_PER_ROUND / scene->bytes; call++) {
    if (call == 1)
      start = now();
    if (run(scene) != C10D_OK)
      fail(c10d_last_error());
  }
  return now() - start;
}

static int compare(const void *left, const void *right) {
  const double *a = left, *b = right;
  return (*a > *b) - (*a < *b);
}

static void print_ratio(operation *run, const struct scene *scene) {
  double ratios[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    double copying = seconds_for(copy, scene);
    ratios[round] = copying / seconds_for(run, scene);
  }
  qsort(ratios, ROUNDS, sizeof *ratios, compare);
  printf(" %.2f (%.2f to %.2f) |", ratios[ROUNDS / 2], ratios[0], ratios[ROUNDS - 1]);
}

static void shuffle(c10d_tensor *list, size_t count) {
  unsigned seed = 1;
  for (; count > 1; count--) {
    c10d_tensor *chosen = &list[(size_t)rand_r(&seed) % count], last = list[count - 1];
    list[count - 1] = *chosen;
    *chosen = last;
  }
}

static void print_row(struct shape shape) {
  size_t bytes = shape.tensors * shape.floats * sizeof(float);
  struct scene scene = {shape,
                        bytes,
                        allocate(shape.tensors * sizeof(c10d_tensor)),
                        shape.layout == ONE_BUFFER ? allocate(bytes) : NULL,
                        allocate(bytes),
                        allocate(bytes)};
  for (size_t i = 0; i < shape.tensors; i++)
    scene.list[i] = c10d_tensor_wrap(scene.buffer ? scene.buffer + i * shape.floats
                                                  : allocate(shape.floats * sizeof(float)),
                                     shape.floats, C10D_FLOAT32, C10D_CPU);
  if (shape.layout == SHUFFLED)
    shuffle(scene.list, shape.tensors);
  printf("| %zu x %zu | %s |", shape.tensors, shape.floats, layout_names[shape.layout]);
  print_ratio(multiply, &scene);
  print_ratio(divide, &scene);
  print_ratio(measure, &scene);
  printf("\n");
  for (size_t i = 0; !scene.buffer && i < shape.tensors; i++)
    free(scene.list[i].data);
  free(scene.list);
  free(scene.buffer);
  free(scene.from);
  free(scene.to);
}

int main(void) {
  printf("| tensors x floats | memory | mul | div | 2-norm |\n|--:|---|--:|--:|--:|\n");
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
    print_row(shapes[i]);
  return EXIT_SUCCESS;
}
