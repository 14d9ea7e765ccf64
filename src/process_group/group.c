/* Opening, connecting and closing a group. */
#include "process_group/group.h"

#include "backends/shm/shm.h"
#include "process_group/gpu/gpu.h"
#include "process_group/group_memory.h"
#include "process_group/health/trace.h"

#include <stdlib.h>

static void let_go(c10d_group *group) {
  while (group && atomic_fetch_sub(&group->holders, 1) == 1) {
    c10d_group *predecessor = group->predecessor;
    health_stop(&group->health);
    mesh_close(&group->mesh);
    free(group);
    group = predecessor;
  }
}

void group_close(c10d_group *group) {
  struct supervision supervision;
  if (group->gpu_queue)
    gpu_unbind(group);
  executor_stop(group->worker);
  messages_close(&group->messages,
                 health_has_failed(&group->health) ? 0 : deadline_in(group_closing_time(group)));
  group_supervise(group, &supervision, group_closing_time(group));
  supervision.activity = "c10d_group_destroy";
  group_memory_release(group);
  struct backend *cpu = group->backends[C10D_DEVICE_CPU];
  if (cpu)
    cpu->type->destroy(cpu, health_has_failed(&group->health), &supervision.wait);
  supervision_end(&supervision, C10D_OK);
  trace_write(&group->health, health_has_failed(&group->health) ? &group->health.error : NULL);
  free(group->space.memory);
  free(group->parent_ranks);
  let_go(group);
}

c10d_status group_close_if_failed(c10d_group *group, c10d_status status) {
  if (status == C10D_OK)
    return C10D_OK;
  struct saved_error error;
  error_save(&error, status);
  group_close(group);
  error_restore(&error);
  return status;
}

c10d_status group_open(const struct settings *settings, bool reproducible,
                       const struct reach *reach, c10d_group **out) {
  c10d_group *group = calloc(1, sizeof *group);
  if (!group)
    return FAIL_MEMORY("a group");
  group->settings = *settings;
  group->reproducible = reproducible;
  group->holders = 1;
  pthread_mutex_init(&group->queued_lock, NULL);
  group->health.mesh = &group->mesh;
  group->health.settings = &group->settings;
  group->health.started = moment_now();
  TRY(group_close_if_failed(group, mesh_open(&group->mesh, reach, settings)));
  TRY(group_close_if_failed(group, executor_create(&serial_executor, NULL, &group->worker)));
  TRY(group_close_if_failed(group, messages_open(&group->messages)));
  group->generation = fork_generation;
  group->mesh.own.algorithm = (uint8_t)settings->algorithm;
  group->mesh.own.reproducible = reproducible;
  *out = group;
  return C10D_OK;
}

/* All ranks hold the same cards, so all find the same fault. */
static c10d_status check_settings_agree(const struct mesh *mesh) {
  const struct card *first = &mesh->cards[0];
  for (int rank = 1; rank < mesh->size; rank++) {
    const struct card *card = &mesh->cards[rank];
    const char *setting = card->transport != first->transport         ? "C10D_TRANSPORT"
                          : card->algorithm != first->algorithm       ? "C10D_ALGORITHM"
                          : card->reproducible != first->reproducible ? "`reproducible`"
                                                                      : NULL;
    if (setting)
      return FAIL(C10D_E_RENDEZVOUS,
                  "%s differs between rank 0 and %s; all ranks must set it alike", setting,
                  card_name(card, rank).text);
  }
  return C10D_OK;
}

static bool has_core_for_each_rank(const struct mesh *mesh) {
  int cores = 0;
  for (size_t word = 0; word < LENGTH(mesh->own.cpus); word++) {
    uint64_t cpus = 0;
    for (int rank = 0; rank < mesh->size; rank++)
      if (mesh->cards[rank].host == mesh->own.host)
        cpus |= mesh->cards[rank].cpus[word];
    cores += __builtin_popcountll(cpus);
  }
  return cores >= mesh->local_size;
}

static c10d_status start_backends(c10d_group *group, struct wait *wait) {
  struct backend **cpu = &group->backends[C10D_DEVICE_CPU];
  TRY(health_start(&group->health, wait));
  TRY(shm_suits(&group->mesh) ? shm_create(&group->mesh, &group->settings, wait, cpu)
                              : gloo_tcp_create(&group->mesh, &group->settings, cpu));
  /* So that no rank goes on, and perhaps leaves, while another is still tying its lifelines. */
  return backend_run(*cpu,
                     &(struct call){.signature.collective = COLLECTIVE_BARRIER, .wait = wait});
}

c10d_status group_connect(c10d_group *group, const c10d_group *parent, int rank, int size,
                          struct card *cards) {
  TRY(mesh_set_cards(&group->mesh, rank, size, cards));
  TRY(check_settings_agree(&group->mesh));
  group->may_spin = (!parent || parent->may_spin) && has_core_for_each_rank(&group->mesh);
  group_supervise(group, &group->messages.supervision, 0);
  group->messages.supervision.activity = ANY_MESSAGE;
  group_supervise(group, &group->supervision, 0);
  struct supervision supervision;
  group_supervise(group, &supervision, 0);
  c10d_status status = start_backends(group, &supervision.wait);
  return supervision_end(&supervision, status);
}
