/* Meshes, and tensors on them. A case's argument is its mesh, such as 2x3. */
#include "ranks/dtensor/mesh_value.h"

#include "process_group/group.h"

#include <math.h>
#include <signal.h>

static int both(enum choice first, enum choice second) {
  return (int)first + (int)second * CHOICES;
}

static void redistribute_to_all(const struct rank *self, const c10d_mesh *mesh,
                                const struct placed *in) {
  for (int to = 0; to < CHOICES * CHOICES; to++) {
    struct placed out;
    c10d_work *work = NULL;
    if (to % CHOICES == S_LAST || to / CHOICES == S_LAST ||
        !placed_alloc(self, mesh, in->tensor.shape, to, &out))
      continue;
    EXPECT_OK(c10d_dtensor_redistribute(&out.tensor, &in->tensor,
                                        &(c10d_call){.work = to % 7 ? NULL : &work}));
    if (work)
      EXPECT_OK(c10d_work_wait(work));
    expect_same_value(self, &out.tensor, in);
    drop_tensor(out.tensor.local);
  }
}

CASE(mesh_goes_between_every_pair_of_placements) {
  c10d_mesh *mesh = make_mesh(self, self->argument);
  int lists = 0;
  for (int from = 0; from < CHOICES * CHOICES; from++) {
    struct placed in;
    if (from % CHOICES == S_LAST || from / CHOICES == S_LAST ||
        !placed_alloc(self, mesh, (c10d_shape){2, {7, 5}}, from, &in))
      continue;
    lists++;
    placed_fill(self, &in, from);
    redistribute_to_all(self, mesh, &in);
    expect_same_value(self, &in.tensor, &in);
    drop_tensor(in.tensor.local);
  }
  EXPECT(lists >= 65); /* of 81, less mixed ops and sizes within uneven shards */
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

/* A list's partial inputs have one op along each mesh dimension, which `ops` gives. */
static void draw_placed(const struct rank *self, const c10d_mesh *mesh, c10d_shape shape,
                        const int *ops, uint64_t *seed, struct placed *out) {
  for (int choices = 0; choices == 0 || !placed_alloc(self, mesh, shape, choices - 1, out);) {
    choices = 0;
    for (int along = c10d_mesh_ndim(mesh) - 1; along >= 0; along--) {
      int choice = (int)(random_next(seed) % CHOICES);
      choices = choices * CHOICES + (ops && choice >= SUM ? ops[along] : choice);
    }
    choices++;
  }
}

static void redistribute_random_list(const struct rank *self, const c10d_mesh *mesh,
                                     uint64_t *seed) {
  enum { MOST_PAIRS = 6 };
  struct placed from[MOST_PAIRS], to[MOST_PAIRS];
  c10d_dtensor ins[MOST_PAIRS], outs[MOST_PAIRS];
  size_t n = 1 + random_next(seed) % MOST_PAIRS;
  int ops[C10D_MAX_MESH_DIMS];
  for (size_t along = 0; along < LENGTH(ops); along++)
    ops[along] = SUM + (int)(random_next(seed) % 4);
  for (size_t i = 0; i < n; i++) {
    c10d_shape shape = {
        3, {random_next(seed) % 9, 1 + random_next(seed) % 6, 1 + random_next(seed) % 4}};
    draw_placed(self, mesh, shape, ops, seed, &from[i]);
    draw_placed(self, mesh, shape, NULL, seed, &to[i]);
    placed_fill(self, &from[i], (int)i);
    ins[i] = from[i].tensor;
    outs[i] = to[i].tensor;
  }
  c10d_work *work = NULL;
  EXPECT_OK(c10d_dtensor_redistribute_many(
      outs, ins, n, &(c10d_call){.work = random_next(seed) % 2 ? &work : NULL}));
  EXPECT_OK(c10d_barrier(c10d_mesh_dim_group(mesh, 0), NULL)); /* it takes its turn among them */
  if (work)
    EXPECT_OK(c10d_work_wait(work));
  for (size_t i = 0; i < n; i++) {
    expect_same_value(self, &outs[i], &from[i]);
    drop_tensor(ins[i].local);
    drop_tensor(outs[i].local);
  }
}

CASE(mesh_redistributes_random_lists) {
  c10d_mesh *mesh = make_mesh(self, self->argument);
  uint64_t seed = 19;
  for (int round = 0; round < (self->device.type == C10D_DEVICE_CPU ? 200 : 12); round++)
    redistribute_random_list(self, mesh, &seed);
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

static uint64_t count_calls(const c10d_mesh *mesh) {
  return c10d_mesh_group(mesh)->sequence + c10d_mesh_dim_group(mesh, 0)->sequence +
         c10d_mesh_dim_group(mesh, 1)->sequence;
}

CASE(mesh_makes_few_collectives) {
  const struct {
    int from, to;
    uint64_t calls;
  } rows[] = {{both(S0, S1), both(R, R), 1},     {both(S0, S1), both(S1, S0), 1},
              {both(S0, S0), both(R, S0), 1},    {both(SUM, PREMUL), both(R, R), 1},
              {both(AVG, AVG), both(S0, S0), 1}, {both(SUM, R), both(R, S1), 1},
              {both(AVG, AVG), both(R, S0), 2},  {both(SUM, S0), both(S0, S0), 2}};
  c10d_mesh *mesh = make_mesh(self, "2x2");
  for (size_t i = 0; i < LENGTH(rows); i++) {
    struct placed in, out;
    EXPECT(placed_alloc(self, mesh, (c10d_shape){2, {7, 5}}, rows[i].from, &in));
    EXPECT(placed_alloc(self, mesh, in.tensor.shape, rows[i].to, &out));
    placed_fill(self, &in, 1);
    uint64_t before = count_calls(mesh);
    EXPECT_OK(c10d_dtensor_redistribute(&out.tensor, &in.tensor, NULL));
    bool closed = recorder_latest(&self->group->health.recorder).signature.collective ==
                  COLLECTIVE_REDISTRIBUTE;
    EXPECT_THAT(count_calls(mesh) == before + rows[i].calls + closed, "row %zu", i);
    drop_tensor(in.tensor.local);
    drop_tensor(out.tensor.local);
  }
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

/* Each call uses another group than the one before it, and rank 3 is late for the first. */
CASE(mesh_calls_keep_their_order) {
  const int choices[] = {both(SUM, S0), both(R, S0), both(R, R)};
  c10d_mesh *mesh = make_mesh(self, "2x2");
  struct placed stages[3];
  for (int i = 0; i < 3; i++) {
    EXPECT(placed_alloc(self, mesh, (c10d_shape){2, {7, 5}}, choices[i], &stages[i]));
    placed_fill(self, &stages[i], i);
  }
  sleep_ms(self->rank == 3 ? 100 : 0);
  for (int i = 0; i < 2; i++) {
    c10d_work *work;
    EXPECT_OK(c10d_dtensor_redistribute(&stages[i + 1].tensor, &stages[i].tensor,
                                        &(c10d_call){.work = &work}));
    c10d_work_release(work);
  }
  EXPECT_OK(c10d_group_sync(self->group));
  expect_same_value(self, &stages[2].tensor, stages);
  EXPECT_OK(c10d_mesh_sync(mesh));
  /* The two rows differ, which neither's own collective can show. */
  stages[1].tensor.shape.sizes[1] = stages[2].tensor.shape.sizes[1] = self->rank < 2 ? 5 : 0;
  stages[1].tensor.local.count *= self->rank < 2;
  stages[2].tensor.local.count *= self->rank < 2;
  c10d_dtensor_redistribute(&stages[2].tensor, &stages[1].tensor, NULL);
  EXPECT_STATUS(c10d_barrier(self->group, NULL), C10D_E_MISMATCH);
  EXPECT_STATUS(c10d_mesh_sync(mesh), C10D_E_MISMATCH);
  for (int i = 0; i < 3; i++)
    drop_tensor(stages[i].tensor.local);
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

CASE(mesh_redistributes_in_place) {
  c10d_mesh *mesh = make_mesh(self, "2x2");
  struct placed partial;
  c10d_dtensor rows, whole;
  EXPECT(placed_alloc(self, mesh, (c10d_shape){2, {7, 5}}, both(AVG, PREMUL), &partial));
  placed_fill(self, &partial, 1);
  EXPECT_OK(
      c10d_dtensor_view_on_mesh(&partial.tensor, (c10d_placement[]){SHARD(0), SHARD(0)}, 2, &rows));
  EXPECT_OK(c10d_dtensor_view_on_mesh(&partial.tensor, (c10d_placement[]){REPLICATE, REPLICATE}, 2,
                                      &whole));
  EXPECT_OK(c10d_dtensor_redistribute(&rows, &partial.tensor, NULL));
  expect_same_value(self, &rows, &partial);
  EXPECT_OK(c10d_dtensor_redistribute(&whole, &rows, NULL));
  expect_same_value(self, &whole, &partial);
  drop_tensor(whole.local);
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

/* Several batches, with uneven tensors too large to pad. */
CASE(mesh_redistributes_a_large_list) {
  enum { N = 5, ROWS = 3001, COLUMNS = 1000 };
  c10d_mesh *mesh = make_mesh(self, "2x2");
  c10d_dtensor ins[N], outs[N];
  c10d_work *work;
  for (int i = 0; i < N; i++) {
    c10d_shape shape = {2, {ROWS + (size_t)i, COLUMNS}};
    EXPECT_OK(c10d_dtensor_alloc_on_mesh(mesh, shape, C10D_INT32, C10D_CPU,
                                         (c10d_placement[]){PARTIAL(C10D_SUM), PARTIAL(C10D_SUM)},
                                         2, &ins[i]));
    EXPECT_OK(
        c10d_dtensor_view_on_mesh(&ins[i], (c10d_placement[]){REPLICATE, SHARD(0)}, 2, &outs[i]));
    for (size_t at = 0; at < ins[i].local.count; at++)
      ((int *)ins[i].local.data)[at] = (int)at + i * self->rank;
  }
  EXPECT_OK(c10d_dtensor_redistribute_many(outs, ins, N, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_work_wait(work));
  for (int i = 0; i < N; i++) {
    size_t offsets[C10D_MAX_DIMS];
    EXPECT_OK(c10d_dtensor_offsets(&outs[i], self->rank, offsets));
    for (size_t at = 0; at < outs[i].local.count; at++)
      EXPECT(((int *)outs[i].local.data)[at] == 4 * (int)(offsets[0] * COLUMNS + at) + 6 * i);
    drop_tensor(ins[i].local);
  }
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

CASE(mesh_norms_count_each_element_once) {
  enum { N = 6 };
  const int choices[N] = {both(R, R),   both(S0, R),  both(R, S1),
                          both(S0, S1), both(S0, S0), both(S0_SIZES, R)};
  c10d_mesh *mesh = make_mesh(self, "2x2");
  struct placed samples[N];
  c10d_dtensor list[N];
  double squares = 0, norm = 0, agreed = 0;
  for (int i = 0; i < N; i++) {
    EXPECT(placed_alloc(self, mesh, (c10d_shape){2, {5, 3}}, choices[i], &samples[i]));
    placed_fill(self, &samples[i], i);
    list[i] = samples[i].tensor;
    for (size_t at = 0; at < 15; at++)
      squares += samples[i].value[at] * samples[i].value[at];
  }
  c10d_tensor out = put_tensor(self, &squares, 1, C10D_FLOAT64);
  EXPECT_OK(c10d_dtensor_clip(out, list, N, C10D_NORM_2, 2, NULL));
  read_tensor(self, out, &norm);
  EXPECT(norm == sqrt(squares));
  EXPECT_OK(c10d_dtensor_norm(out, list, N, C10D_NORM_2, NULL));
  read_tensor(self, out, &norm);
  EXPECT_OK(
      c10d_allreduce(self->group, C10D_TENSOR(&agreed, 1), C10D_TENSOR(&norm, 1), C10D_MAX, NULL));
  EXPECT(norm == agreed && fabs(norm - 2) < 1e-6);
  for (int i = 0; i < N; i++)
    drop_tensor(list[i].local);
  drop_tensor(out);
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

CASE(mesh_adds_terms) {
  c10d_mesh *mesh = make_mesh(self, "2x2");
  struct placed samples[4], *sum = &samples[2];
  const int choices[] = {both(PREMUL, R), both(R, S0), both(R, S0), both(S0, S0)};
  for (int i = 0; i < 4; i++) {
    EXPECT(placed_alloc(self, mesh, (c10d_shape){2, {7, 3}}, choices[i], &samples[i]));
    placed_fill(self, &samples[i], i);
  }
  EXPECT_OK(c10d_dtensor_add(&sum->tensor, &samples[0].tensor, &samples[1].tensor, NULL));
  for (size_t at = 0; at < 21; at++)
    sum->value[at] = samples[0].value[at] + samples[1].value[at];
  expect_same_value(self, &sum->tensor, sum);
  EXPECT_ERROR(c10d_dtensor_add(&samples[3].tensor, &samples[3].tensor, &samples[1].tensor, NULL),
               C10D_E_TYPE, "`b` is [Replicate, Shard(0)], which does not hold");
  for (int i = 0; i < 4; i++)
    drop_tensor(samples[i].tensor.local);
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

CASE(mesh_keeps_each_kind_of_factor) {
  c10d_mesh *mesh = make_mesh(self, "2x2");
  c10d_tensor factor = put_tensor(self, &(float){3}, 1, C10D_FLOAT32);
  const c10d_reduce_op ops[] = {C10D_PREMUL_SUM(factor), C10D_PREMUL_SUM(-3), C10D_PREMUL_SUM(0.1),
                                C10D_PREMUL_SUM(UINT64_MAX), C10D_MIN};
  for (size_t i = 0; i < LENGTH(ops); i++) {
    c10d_dtensor tensor;
    EXPECT_OK(c10d_dtensor_wrap_on_mesh(
        mesh, factor, (c10d_shape){0}, (c10d_placement[]){REPLICATE, PARTIAL(ops[i])}, 2, &tensor));
    EXPECT(c10d_reduce_op_equal(c10d_dtensor_placement(&tensor, 1).op, ops[i]));
    EXPECT(c10d_dtensor_placement(&tensor, 2).kind == 0 && c10d_dtensor_mesh(&tensor) == mesh);
  }
  drop_tensor(factor);
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

CASE(mesh_has_groups_and_submeshes) {
  c10d_mesh *mesh, *turned, *line;
  EXPECT_OK(
      c10d_mesh_create(self->group, (c10d_mesh_dim[]){{"a", 2}, {"b", -1}, {"c", 2}}, 3, &mesh));
  for (int dim = 0; dim < 3; dim++) {
    c10d_group *group = c10d_mesh_dim_group(mesh, dim);
    EXPECT(c10d_mesh_coordinate(mesh, dim) == (self->rank >> (2 - dim) & 1));
    EXPECT(c10d_group_parent_rank(group, 1) == (self->rank | 4 >> dim));
  }
  EXPECT_OK(c10d_mesh_submesh(mesh, (const char *[]){"c", "a"}, 2, &turned));
  EXPECT(c10d_group_rank(c10d_mesh_group(turned)) == self->rank % 2 * 2 + self->rank / 4);
  EXPECT(c10d_group_parent_rank(c10d_mesh_group(turned), 0) == (self->rank & 2));
  EXPECT(c10d_mesh_find_dim(turned, "a") == 1 && c10d_mesh_find_dim(turned, "b") == -1);
  EXPECT(strcmp(c10d_mesh_dim_name(turned, 0), "c") == 0 && !c10d_mesh_dim_name(turned, 2));
  struct rank member = rank_in(self, c10d_mesh_group(turned));
  for (uint64_t round = 0, seed = 1; round < 10; round++)
    redistribute_random_list(&member, turned, &seed);
  EXPECT_OK(c10d_mesh_submesh(turned, (const char *[]){"a"}, 1, &line));
  EXPECT(c10d_mesh_group(line) == c10d_mesh_dim_group(mesh, 0));
  EXPECT_OK(c10d_mesh_destroy(mesh));
  EXPECT_OK(c10d_mesh_destroy(turned));
  EXPECT_OK(c10d_mesh_destroy(line));
}

CASE(mesh_refusals_name_the_dimension) {
  c10d_mesh *mesh = make_mesh(self, "2x2"), *other;
  c10d_group *group = self->group;
  EXPECT_ERROR(c10d_mesh_create(group, (c10d_mesh_dim[]){{"a", 3}, {"b", -1}}, 2, &other),
               C10D_E_ARGUMENT, "4 ranks do not fill a mesh of \"a\" 3 x \"b\" -1");
  EXPECT_ERROR(c10d_mesh_create(group, (c10d_mesh_dim[]){{"a", 2}, {"a", 2}}, 2, &other),
               C10D_E_ARGUMENT, "\"a\" is given twice");
  EXPECT_ERROR(c10d_mesh_create(group, (c10d_mesh_dim[]){{"a", self->rank == 2 ? 1 : 2}, {"b", -1}},
                                2, &other),
               C10D_E_MISMATCH, "rank 2 has other dimensions");
  EXPECT_ERROR(c10d_mesh_submesh(mesh, (const char *[]){"z"}, 1, &other), C10D_E_ARGUMENT,
               "has no dimension \"z\"");
  const size_t sizes[] = {3, 1};
  const struct {
    c10d_placement placements[2];
    c10d_status status;
    const char *message;
  } rows[] = {
      {{REPLICATE, SHARD(2)},
       C10D_E_ARGUMENT,
       "mesh dimension 1 (\"b\"), the shape [7, 4] has no dimension 2"},
      {{PARTIAL(C10D_MAX), PARTIAL(C10D_SUM)}, C10D_E_TYPE, "with Partial(MAX) along \"a\""},
      {{PARTIAL(C10D_LOR), REPLICATE}, C10D_E_TYPE, "(\"a\"), there is no Partial(LOR)"},
      {{SHARD(0), c10d_placement_shard_sizes(0, sizes, 2)},
       C10D_E_ARGUMENT,
       "add up to 4, but dimension 0 of [7, 4] has 3"},
      {{c10d_placement_shard_sizes(1, sizes, 1), REPLICATE},
       C10D_E_ARGUMENT,
       "1 sizes of shards for 2 ranks"}};
  c10d_shape shape = {2, {7, 4}};
  c10d_dtensor tensor, flat;
  for (size_t i = 0; i < LENGTH(rows); i++)
    EXPECT_ERROR(c10d_dtensor_alloc_on_mesh(mesh, shape, C10D_INT32, C10D_CPU, rows[i].placements,
                                            2, &tensor),
                 rows[i].status, rows[i].message);
  c10d_tensor local = C10D_TENSOR((int[28]){0}, 28);
  const c10d_placement whole[] = {REPLICATE, REPLICATE};
  EXPECT_ERROR(c10d_dtensor_wrap_on_mesh(mesh, local, shape, whole, 1, &tensor), C10D_E_ARGUMENT,
               "has 2 dimensions");
  EXPECT_OK(c10d_dtensor_wrap_on_mesh(mesh, local, shape, whole, 2, &tensor));
  EXPECT_OK(c10d_dtensor_wrap(group, local, shape, REPLICATE, &flat));
  EXPECT_ERROR(c10d_dtensor_redistribute(&tensor, &flat, NULL), C10D_E_ARGUMENT,
               "different meshes");
  EXPECT_OK(c10d_barrier(group, NULL));
  EXPECT_OK(c10d_mesh_destroy(mesh));
}

/* Rank 3 dies before two steps. Rank 0 shares no group of a dimension with it, and still hears. */
CASE(mesh_is_made_again_after_a_death) {
  c10d_mesh *mesh = make_mesh(self, "2x2");
  struct placed in, out;
  c10d_work *work = NULL;
  EXPECT(placed_alloc(self, mesh, (c10d_shape){2, {7, 5}}, both(AVG, SUM), &in));
  EXPECT(placed_alloc(self, mesh, in.tensor.shape, both(R, S0), &out));
  placed_fill(self, &in, 0);
  if (self->rank == 3) {
    sleep_ms(200);
    raise(SIGKILL);
  }
  c10d_status status = c10d_dtensor_redistribute(
      &out.tensor, &in.tensor, &(c10d_call){.work = *self->argument == 'w' ? &work : NULL});
  EXPECT_ERROR(work ? c10d_work_wait(work) : status, C10D_E_PEER, "was lost");
  drop_tensor(in.tensor.local);
  drop_tensor(out.tensor.local);
  c10d_group *survivors;
  EXPECT_OK(c10d_group_shrink(self->group, &survivors));
  EXPECT_OK(c10d_mesh_destroy(mesh));
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = survivors;
  struct rank member = rank_in(self, survivors);
  mesh = make_mesh(&member, "3x1");
  redistribute_random_list(&member, mesh, &(uint64_t){1});
  EXPECT_OK(c10d_mesh_destroy(mesh));
}
