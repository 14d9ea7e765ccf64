/* Opening, connecting and closing a group. */
#include "process_group/group.h"

#include "backends/gloo_tcp/ucx_agreement.h"
#include "backends/shm/shm.h"
#include "process_group/gpu/gpu.h"
#include "process_group/group_memory.h"
#include "process_group/health/process_exit.h"
#include "process_group/health/trace.h"
#include "rendezvous/wait_list.h"
#include "transport/ucx.h"

#include <stdlib.h>

static void let_go(c10d_group *group) {
  if (atomic_fetch_sub(&group->holders, 1) > 1)
    return;
  health_stop(&group->health);
  mesh_close(&group->mesh);
  free(group);
}

static struct list take_kept(struct job *job) {
  service_lock();
  struct list kept = job->kept;
  job->kept = (struct list){0};
  service_unlock();
  return kept;
}

static void keep(struct job *job, c10d_group *group) {
  service_lock();
  list_append(&job->kept, &group->kept);
  service_unlock();
}

static void note_departure(void *health, int peer, enum progress outcome,
                           const struct notice *answer) {
  (void)answer;
  ((struct health *)health)->absentees[peer] &= outcome != PROGRESS_CLOSED;
}

static bool has_absentees(struct health *health) {
  survey(health->mesh, &(struct notice){.kind = NOTICE_QUESTION}, note_departure, health);
  return memchr(health->absentees, true, (size_t)health->mesh->size) != NULL;
}

void group_keep_answering(c10d_group *group) {
  if (group->holders > 1)
    return;
  struct list earlier = take_kept(group->job);
  for (struct list_node *node; (node = list_take(&earlier));) {
    c10d_group *kept = CONTAINER_OF(node, c10d_group, kept);
    has_absentees(&kept->health) ? keep(group->job, kept) : let_go(kept);
  }
  group->holders++;
  keep(group->job, group);
}

static void leave_job(struct job *job) {
  if (!job || atomic_fetch_sub(&job->holders, 1) > 1)
    return;
  struct list kept = take_kept(job);
  for (struct list_node *node; (node = list_take(&kept));)
    let_go(CONTAINER_OF(node, c10d_group, kept));
  free(job);
}

/* The process's exit looks for it under the lock. */
static void close_ucx(struct mesh *mesh) {
  service_lock();
  struct ucx *ucx = mesh->ucx;
  mesh->ucx = NULL;
  service_unlock();
  ucx_close(ucx);
}

void group_close(c10d_group *group) {
  struct supervision supervision;
  wait_list_close(&group->wait_list);
  if (group->gpu_queue)
    gpu_unbind(group);
  executor_stop(group->worker);
  messages_stop(&group->messages);
  ucx_flush(group->mesh.ucx, deadline_in(group_closing_time(group)));
  messages_close(&group->messages,
                 health_has_failed(&group->health) ? 0 : deadline_in(group_closing_time(group)));
  group_supervise(group, &supervision, group_closing_time(group));
  supervision.activity = "c10d_group_destroy";
  group_memory_release(group);
  struct backend *cpu = group->backends[C10D_DEVICE_CPU];
  if (cpu)
    cpu->type->destroy(cpu, health_has_failed(&group->health), &supervision.wait);
  supervision_end(&supervision, C10D_OK);
  close_ucx(&group->mesh);
  trace_write(&group->health, health_has_failed(&group->health) ? &group->health.error : NULL);
  free(group->space.memory);
  free(group->plan_space.memory);
  free(group->parent_ranks);
  struct job *job = group->job;
  let_go(group);
  leave_job(job);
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

static c10d_status enter_job(c10d_group *group, struct job *job) {
  if (!(group->job = job ? job : calloc(1, sizeof *job)))
    return FAIL_MEMORY("a group");
  group->job->holders++;
  return C10D_OK;
}

c10d_status group_open(const struct settings *settings, struct job *job, const struct reach *reach,
                       c10d_group **out) {
  c10d_group *group = calloc(1, sizeof *group);
  if (!group)
    return FAIL_MEMORY("a group");
  group->settings = *settings;
  group->reproducible = settings->reproducible;
  group->holders = 1;
  pthread_mutex_init(&group->queued_lock, NULL);
  group->health.mesh = &group->mesh;
  group->health.settings = &group->settings;
  group->health.started = moment_now();
  TRY(group_close_if_failed(group, mesh_open(&group->mesh, reach, settings)));
  TRY(group_close_if_failed(group, enter_job(group, job)));
  TRY(group_close_if_failed(group, executor_create(&serial_executor, NULL, &group->worker)));
  TRY(group_close_if_failed(group, messages_open(&group->messages)));
  group->generation = fork_generation;
  group->mesh.own.algorithm = (uint8_t)settings->algorithm;
  group->mesh.own.reproducible = group->reproducible;
  *out = group;
  return C10D_OK;
}

/* All ranks hold the same cards, so all find the same fault. */
static c10d_status check_settings_agree(const struct mesh *mesh) {
  const struct card *first = &mesh->cards[0];
  for (int rank = 1; rank < mesh->size; rank++) {
    const struct card *card = &mesh->cards[rank];
    const char *setting = cards_differing_setting(card, first);
    if (setting)
      return FAIL(C10D_E_RENDEZVOUS,
                  "%s differs between rank 0 and %s; all ranks must set it alike", setting,
                  card_name(card, rank).text);
  }
  return C10D_OK;
}

static c10d_status check_hosts_can_be_reached(const struct mesh *mesh) {
  for (int rank = 0; rank < mesh->size && mesh->local_size < mesh->size; rank++)
    if (address_is_loopback(&mesh->cards[rank].tcp[0]))
      return FAIL(C10D_E_RENDEZVOUS,
                  "the ranks are on several hosts, but %s offers only its loopback address; check "
                  "C10D_INTERFACE and GLOO_SOCKET_IFNAME there",
                  card_name(&mesh->cards[rank], rank).text);
  return C10D_OK;
}

static int ranks_in_cgroup(const struct mesh *mesh) {
  int count = 0;
  for (const struct card *card = mesh->cards; card < mesh->cards + mesh->size; card++)
    count += card->host == mesh->own.host && card->cpu_cgroup == mesh->own.cpu_cgroup;
  return count;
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
  return cores >= mesh->local_size && mesh->own.cpu_quota >= ranks_in_cgroup(mesh);
}

static c10d_status start_backends(c10d_group *group, c10d_group *parent, struct wait *wait) {
  struct backend **cpu = &group->backends[C10D_DEVICE_CPU];
  TRY(health_start(&group->health, parent ? &parent->health : NULL, wait));
  TRY(agree_on_ucx(&group->mesh, &group->settings, wait));
  TRY(shm_suits(&group->mesh) ? shm_create(&group->mesh, &group->settings, wait, cpu)
                              : gloo_tcp_create(&group->mesh, &group->settings, cpu));
  /* So that no rank goes on, and perhaps leaves, while another is still tying its lifelines. */
  return backend_run(*cpu,
                     &(struct call){.signature.collective = COLLECTIVE_BARRIER, .wait = wait});
}

c10d_status group_connect(c10d_group *group, c10d_group *parent, int rank, int size,
                          struct card *cards, int64_t timeout_ms) {
  TRY(mesh_set_cards(&group->mesh, rank, size, cards));
  TRY(check_settings_agree(&group->mesh));
  TRY(check_hosts_can_be_reached(&group->mesh));
  group->may_spin = (!parent || parent->may_spin) && has_core_for_each_rank(&group->mesh);
  group_supervise(group, &group->messages.supervision, 0);
  group->messages.supervision.activity = ANY_MESSAGE;
  group_supervise(group, &group->supervision, 0);
  struct supervision supervision;
  group_supervise(group, &supervision, timeout_ms);
  process_exit_watch();
  c10d_status status = start_backends(group, parent, &supervision.wait);
  status = supervision_end(&supervision, status);
  health_set_up(&group->health, status == C10D_OK ? SET_UP_DONE : SET_UP_FAILED);
  return status;
}
