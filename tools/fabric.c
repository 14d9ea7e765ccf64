/* `c10d fabric`: checks and times the links between a job's hosts. */
#include "backends/gloo_tcp/ucx_agreement.h"
#include "commands.h"
#include "output.h"
#include "process_group/group.h"
#include "usage.h"

#include <stdio.h>
#include <stdlib.h>

#define COMMAND "c10d fabric"

static const struct syntax syntax = {
    .synopsis = "[OPTION...]",
    .description = "Checks and times the network of a job. Start it as you would your program. It\n"
                   "says what carries CPU tensors and why, times each host against the next, and\n"
                   "then an allreduce of all ranks. It fails if any data arrives changed.\n",
    .closing = "Example: mpirun -np 8 --map-by node c10d fabric\n"};

enum { LARGE_COUNT = 4 * MIB, SMALL_CALLS = 200, LARGE_CALLS = 5 };

struct fabric {
  c10d_group *group;
  c10d_tensor out, in; /* of uint32 */
};

typedef c10d_status timed_call(const struct fabric *self, int from, int to);

static uint32_t pattern_of(size_t index, uint32_t seed) {
  return ((uint32_t)index + 1) * UINT32_C(2654435761) * seed;
}

static c10d_status check_out(const struct fabric *self, uint32_t seed) {
  for (size_t i = 0; i < self->out.count; i++)
    if (((const uint32_t *)self->out.data)[i] != pattern_of(i, seed))
      return FAIL(C10D_E_FORMAT, "wrong data reached %s",
                  card_name(&self->group->mesh.own, self->group->mesh.rank).text);
  return C10D_OK;
}

static c10d_status round_trip(const struct fabric *self, int from, int to) {
  if (self->group->mesh.rank == from) {
    TRY(c10d_send(self->group, self->in, to, 0, NULL));
    return c10d_recv(self->group, self->out, to, 0, NULL);
  }
  TRY(c10d_recv(self->group, self->out, from, 0, NULL));
  return c10d_send(self->group, self->out, from, 0, NULL);
}

static c10d_status allreduce(const struct fabric *self, int from, int to) {
  (void)from, (void)to;
  return c10d_allreduce(self->group, self->out, self->in, C10D_SUM, NULL);
}

/* The mean microseconds of a call on one element, and of one on all. A first call opens links. */
static c10d_status measure(struct fabric self, timed_call *call, int from, int to, uint32_t seed,
                           double microseconds[2]) {
  for (int is_large = 0; is_large < 2; is_large++) {
    int calls = is_large ? LARGE_CALLS : SMALL_CALLS;
    self.out.count = self.in.count = is_large ? LARGE_COUNT : 1;
    TRY(call(&self, from, to));
    memset(self.out.data, 0, tensor_bytes(&self.out));
    int64_t start = clock_now();
    for (int i = 0; i < calls; i++)
      TRY(call(&self, from, to));
    microseconds[is_large] = (double)(clock_now() - start) / MICROSECOND / calls;
    TRY(check_out(&self, seed));
  }
  return C10D_OK;
}

static c10d_status time_pair(const struct fabric *self, int from, int to) {
  const struct mesh *mesh = &self->group->mesh;
  double times[2] = {0};
  if (mesh->rank == from || mesh->rank == to)
    TRY(measure(*self, round_trip, from, to, (uint32_t)from + 1, times));
  TRY(c10d_broadcast(self->group, C10D_TENSOR(times, 2), from, NULL));
  TRY(c10d_barrier(self->group, NULL));
  if (mesh->rank != 0)
    return C10D_OK;
  char hosts[2][sizeof mesh->own.host_name];
  text_copy_printable(hosts[0], sizeof *hosts, mesh->cards[from].host_name);
  text_copy_printable(hosts[1], sizeof *hosts, mesh->cards[to].host_name);
  printf("rank %d (%s) to rank %d (%s): %.1f us, %.2f GB/s\n", from, hosts[0], to, hosts[1],
         times[0] / 2, 2e-3 * LARGE_COUNT * sizeof(uint32_t) / times[1]);
  return C10D_OK;
}

/* The first rank of the next host, or 0 after the last. */
static int next_leader(const struct mesh *mesh, int leader) {
  for (int rank = leader + 1; rank < mesh->size; rank++) {
    int first = 0;
    while (mesh->cards[first].host != mesh->cards[rank].host)
      first++;
    if (first == rank)
      return rank;
  }
  return 0;
}

static void print_choice(const c10d_group *group) {
  const struct mesh *mesh = &group->mesh;
  struct ucx_choice choice = ucx_choose(mesh->cards, mesh->size);
  bool is_local = mesh->local_size == mesh->size && mesh->own.transport == TRANSPORT_AUTO;
  printf("%d ranks use %s, as %s\n", mesh->size, c10d_group_backend(group, C10D_CPU),
         is_local                         ? "they share a host"
         : choice.is_wanted && !mesh->ucx ? "UCX is of no use, for the reason in a warning"
                                          : choice.reason);
}

static c10d_status check_fabric(struct fabric *self) {
  const struct mesh *mesh = &self->group->mesh;
  if (mesh->size == 1)
    return FAIL(C10D_E_ARGUMENT,
                "it needs several ranks; start it with mpirun, srun or `c10d run`");
  TRY(c10d_tensor_alloc(LARGE_COUNT, C10D_UINT32, C10D_CPU, &self->out));
  TRY(c10d_tensor_alloc(LARGE_COUNT, C10D_UINT32, C10D_CPU, &self->in));
  for (size_t i = 0; i < LARGE_COUNT; i++)
    ((uint32_t *)self->in.data)[i] = pattern_of(i, (uint32_t)mesh->rank + 1);
  if (mesh->rank == 0)
    print_choice(self->group);
  int from = 0;
  do {
    int to = next_leader(mesh, from);
    TRY(time_pair(self, from, to == from ? 1 : to));
    from = to;
  } while (from != 0);
  double times[2];
  uint64_t size = (uint64_t)mesh->size;
  TRY(measure(*self, allreduce, 0, 0, (uint32_t)(size * (size + 1) / 2), times));
  TRY(c10d_barrier(self->group, NULL));
  if (mesh->rank == 0)
    printf("allreduce: 4 B in %.1f us, 16 MiB in %.1f ms\nAll data arrived unchanged.\n", times[0],
           times[1] / 1000);
  return C10D_OK;
}

int command_fabric(int argc, char **argv) {
  struct arguments given;
  struct fabric self = {0};
  int status = usage_parse(COMMAND, &syntax, argc, argv, &given);
  if (status != USAGE_GO_ON)
    return status;
  status = c10d_group_create(NULL, &self.group) == C10D_OK && check_fabric(&self) == C10D_OK
               ? EXIT_SUCCESS
               : failure(COMMAND, "%s", c10d_last_error());
  c10d_group_destroy(self.group);
  c10d_tensor_free(self.out);
  c10d_tensor_free(self.in);
  return status;
}
