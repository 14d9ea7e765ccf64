/* Times c10d_allreduce_pieces against a plain local sum and a c10d_allreduce, for float32.
 *
 *   c10d run -n 2 pieces_bench */
#include "ratio.h"

enum { MOST_PIECES = 16, MOST_RANKS = 1024 };

struct trial {
  c10d_group *group;
  c10d_tensor out, pieces[MOST_PIECES];
  size_t counts[MOST_RANKS];
};

static void by_pieces(const void *context) {
  const struct trial *trial = context;
  check(c10d_allreduce_pieces(trial->group, trial->out, trial->pieces, trial->counts, C10D_SUM,
                              NULL));
}

static void plainly(const void *context) {
  const struct trial *trial = context;
  float *out = trial->out.data;
  for (size_t piece = 1; piece < trial->counts[0]; piece++) {
    const float *left = piece == 1 ? trial->pieces[0].data : out,
                *right = trial->pieces[piece].data;
    for (size_t i = 0; i < trial->out.count; i++)
      out[i] = left[i] + right[i];
  }
  check(c10d_allreduce(trial->group, trial->out, trial->out, C10D_SUM, NULL));
}

static double measure(c10d_group *group, size_t pieces, size_t count) {
  struct trial trial = {.group = group};
  for (int rank = 0; rank < MOST_RANKS; rank++)
    trial.counts[rank] = pieces;
  check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &trial.out));
  for (size_t piece = 0; piece < pieces; piece++) {
    check(c10d_tensor_alloc(count, C10D_FLOAT32, C10D_CPU, &trial.pieces[piece]));
    for (size_t i = 0; i < count; i++)
      ((float *)trial.pieces[piece].data)[i] = 1;
  }
  double ratio = median_ratio(group, by_pieces, plainly, &trial, 1 + 100000 / (count + 500));
  for (size_t piece = 0; piece < pieces; piece++)
    check(c10d_tensor_free(trial.pieces[piece]));
  check(c10d_tensor_free(trial.out));
  return ratio;
}

int main(void) {
  static const size_t sizes[] = {8, 1 << 10, 16 << 10, 1 << 20, 16 << 20};
  c10d_group *group;
  check(c10d_group_create(NULL, &group));
  for (size_t pieces = 2; pieces <= MOST_PIECES && c10d_group_size(group) <= MOST_RANKS;
       pieces *= 2) {
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
      double ratio = measure(group, pieces, sizes[i] / sizeof(float));
      if (c10d_group_rank(group) == 0)
        printf("%2zu pieces of %8zu B: %.2f times the plain way\n", pieces, sizes[i], ratio);
    }
  }
  check(c10d_group_destroy(group));
  return 0;
}
