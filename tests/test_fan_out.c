/* What one rank of a large group does, counted on primitives that move nothing. */
#include "collectives/backend.h"
#include "support/expect.h"
#include "support/jobs.h"

enum { SIZE = 10000, MOST_LINKS = 33, COUNT = MIB, PART = COUNT / SIZE };

static char memory[16 * MIB];
static bool is_linked[SIZE];
static struct cost { size_t steps, bytes; } cost;

static c10d_status count_transfers(struct backend *backend, const struct call *call,
                                   const struct transfer *transfers, size_t count) {
  (void)backend, (void)call;
  cost.steps += count > 0;
  for (size_t i = 0; i < count; i++) {
    is_linked[transfers[i].peer] = true;
    cost.bytes += transfers[i].sending ? transfers[i].bytes : 0;
  }
  return C10D_OK;
}

static c10d_status fold(struct backend *backend, const struct call *call, const struct fold *what) {
  (void)backend, (void)call, (void)what;
  return C10D_OK;
}

static c10d_status copy(struct backend *backend, const struct call *call, void *to,
                        const void *from, size_t bytes) {
  (void)backend, (void)call, (void)to, (void)from, (void)bytes;
  return C10D_OK;
}

static c10d_status scratch(struct backend *backend, const struct call *call, enum scratch_use use,
                           size_t bytes, char **out) {
  (void)backend, (void)call, (void)use;
  ck_assert_uint_le(bytes, sizeof memory);
  *out = memory;
  return C10D_OK;
}

/* The larger tensor has about 4 MiB. */
static struct call call_of(enum collective collective, int root) {
  bool has_parts = collective_has(collective, SPLITS) || collective_has(collective, JOINS);
  struct call call = {{.count = has_parts ? PART : COUNT,
                       .collective = collective,
                       .dtype = C10D_FLOAT32,
                       .root = root},
                      memory,
                      memory,
                      sizeof(float),
                      .parts = {NULL, PART, (size_t)PART * SIZE},
                      .reduction = reduction_table[C10D_FLOAT32][C10D_OP_SUM]};
  return call;
}

/* docs/clusters.md has these figures, for the rank that does most. */
static const struct {
  enum collective collective;
  struct cost most;
} documented[] = {
    {COLLECTIVE_ALLREDUCE, {140, 12 * MIB}},
    {COLLECTIVE_REDUCE, {140, 9 * MIB}},
    {COLLECTIVE_REDUCE_SCATTER, {70, 41 * MIB / 10}},
    {COLLECTIVE_ALLGATHER, {14, 4 * MIB}},
    {COLLECTIVE_BROADCAST, {9, 8 * MIB}},
    {COLLECTIVE_GATHER, {14, 4 * MIB}},
    {COLLECTIVE_SCATTER, {14, 4 * MIB}},
    {COLLECTIVE_SCAN, {224, 56 * MIB}},
    {COLLECTIVE_BARRIER, {14, 0}},
};

static void check_rank(int rank) {
  static const struct primitives primitives = {count_transfers, fold, copy, NULL, scratch};
  static const struct backend_type type = {.name = "counter", .primitives = &primitives};
  struct backend backend;
  ASSERT_OK(backend_init(&backend, &type, &(struct backend_facts){rank, .size = SIZE}));
  memset(is_linked, 0, sizeof is_linked);
  for (size_t i = 0; i < 3 * LENGTH(documented); i++) {
    struct call call = call_of(documented[i / 3].collective, (int[]){0, rank, 4711}[i % 3]);
    struct cost most = documented[i / 3].most;
    cost = (struct cost){0};
    ASSERT_OK(backend_run(&backend, &call));
    ck_assert_msg(cost.steps > 0 && cost.steps <= most.steps && cost.bytes <= most.bytes,
                  "rank %d's %s takes %zu steps and sends %zu bytes", rank,
                  collective_name(call.signature.collective), cost.steps, cost.bytes);
  }
  int links = 0;
  for (int peer = 0; peer < SIZE; peer++)
    links += is_linked[peer];
  ck_assert_int_le(links, MOST_LINKS);
  backend_release(&backend);
}

START_TEST(ten_thousand_ranks_need_few_links) {
  for (int rank = 0; rank < SIZE; rank++)
    check_rank(rank);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, ten_thousand_ranks_need_few_links);
}
