#include "transport/ucx/worker.h"

#include "base/descriptor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- Sharing the worker. ---- */

static void lock(struct ucx *self) {
  pthread_mutex_lock(&self->lock);
  ucp_is_quiet = true;
}

/* What the caller does may undo the arming, so the thread must look again. */
void worker_enter(struct ucx *self) {
  lock(self);
  self->was_used = true;
  if (self->is_armed)
    doorbell_ring(self->doorbell);
  self->is_armed = false;
}

void worker_leave(struct ucx *self) {
  ucp_is_quiet = false;
  pthread_mutex_unlock(&self->lock);
}

bool worker_progress(struct ucx *self) {
  if (!ucp.ucp_worker_progress(self->worker))
    return false;
  if (self->is_asleep[false])
    doorbell_ring(self->mesh->doorbell);
  if (self->is_asleep[true])
    doorbell_ring(self->mesh->message_doorbell);
  self->is_asleep[false] = self->is_asleep[true] = false;
  return true;
}

void worker_set_asleep(struct ucx *self, enum purpose purpose, bool is_asleep) {
  bool *was_asleep = &self->is_asleep[purpose == PURPOSE_MESSAGES];
  if (is_asleep && !*was_asleep)
    doorbell_ring(self->doorbell);
  *was_asleep = is_asleep;
}

/* For how long the thread may sleep. Arming is refused while a send waits for room. */
static int progress_and_arm(struct ucx *self) {
  for (int attempt = 0; attempt < 3; attempt++) {
    if (worker_progress(self))
      return 0;
    if ((self->is_armed = ucp.ucp_worker_arm(self->worker) == UCS_OK))
      return -1;
  }
  return 1;
}

/* An armed worker makes every sender wake this thread, so it stands back from a busy one. */
static void *drive(void *argument) {
  enum { STAND_BACK_MS = 10 };
  struct ucx *self = argument;
  for (lock(self); self->worker; lock(self)) {
    bool stands_back = self->was_used && !self->is_asleep[false] && !self->is_asleep[true];
    self->was_used = self->is_armed = false;
    int most_ms = stands_back ? STAND_BACK_MS : progress_and_arm(self);
    worker_leave(self);
    struct pollfd polls[] = {{self->doorbell, POLLIN, 0}, {self->events, POLLIN, 0}};
    if (poll(polls, 2 - stands_back, most_ms) > 0 && polls[0].revents)
      doorbell_silence(self->doorbell);
  }
  worker_leave(self);
  return NULL;
}

/* ---- Peers. ---- */

static void note_failure(void *context, ucp_ep_h endpoint, ucs_status_t status) {
  (void)endpoint;
  ((struct ucx *)context)->failure = status;
}

/* In any other mode UCX aborts the process when a peer dies. */
ucs_status_t worker_endpoint(struct ucx *self, int peer, ucp_ep_h *out) {
  ucs_status_t status = UCS_OK;
  if (!self->endpoints[peer]) {
    ucp_ep_params_t parameters = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (ucp_address_t *)(self->addresses + (size_t)peer * self->stride),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {note_failure, self}};
    status = ucp.ucp_ep_create(self->worker, &parameters, &self->endpoints[peer]);
  }
  *out = self->endpoints[peer];
  return status;
}

static ucs_status_t await(struct ucx *self, ucs_status_ptr_t request, int64_t deadline,
                          const atomic_bool *gives_up) {
  if (!UCS_PTR_IS_PTR(request))
    return UCS_PTR_STATUS(request);
  ucs_status_t status;
  for (int64_t started = clock_now(), now = started;
       (status = ucp.ucp_request_check_status(request)) == UCS_INPROGRESS && now < deadline &&
       !(gives_up && *gives_up);
       now = clock_now())
    if (!worker_progress(self))
      clock_nap(polling_nap(now - started));
  ucp.ucp_request_free(request);
  return status == UCS_INPROGRESS ? UCS_ERR_TIMED_OUT : status;
}

static ucs_status_ptr_t start_flush(struct ucx *self) {
  return ucp.ucp_worker_flush_nbx(self->worker, &(ucp_request_param_t){0});
}

static ucs_status_t flush(struct ucx *self, int64_t deadline) {
  return await(self, start_flush(self), deadline, &self->mesh->has_failed);
}

c10d_status ucx_connect(struct ucx *self, char *addresses, size_t stride, int peer,
                        int64_t deadline) {
  worker_enter(self);
  self->addresses = addresses;
  self->stride = stride;
  ucs_status_t status = worker_endpoint(self, peer, &(ucp_ep_h){NULL});
  if (status == UCS_OK)
    status = flush(self, deadline);
  status = status == UCS_OK ? self->failure : status;
  worker_leave(self);
  char what[48] = "";
  text_append(what, sizeof what, "it cannot reach rank %d", peer);
  return ucp_check(status, what);
}

void ucx_flush(struct ucx *self, int64_t deadline) {
  if (!self || ucp_is_quiet) /* the latter: a signal's handler calls exit from within UCX */
    return;
  worker_enter(self);
  if (self->worker && !self->mesh->has_failed)
    flush(self, deadline);
  worker_leave(self);
}

/* ---- Starting and stopping. ---- */

#define TEXT_OF(number) SYMBOL_NAME(number)

/* A transport's setting has no prefix in older releases. A name that UCX lacks is ignored. */
static const char *const overrides[][2] = {
    {"RNDV_THRESH", TEXT_OF(RENDEZVOUS_BYTES)},
    /* On one host the receiver then fetches, so no peer can write to it after a failure. */
    {"RNDV_SCHEME", "auto"},
    /* Otherwise shared memory is not used where peers may die. */
    {"ERROR_HANDLING", "y"},
    {"MM_ERROR_HANDLING", "y"},
    /* Otherwise connecting to a host that is cut off blocks past any deadline. */
    {"CONN_NB", "y"},
    {"TCP_CONN_NB", "y"},
};

static c10d_status open_context(struct ucx *self) {
  ucp_config_t *config;
  TRY(ucp_check(ucp.ucp_config_read(NULL, NULL, &config), "its settings are wrong"));
  for (size_t i = 0; i < LENGTH(overrides); i++)
    ucp.ucp_config_modify(config, overrides[i][0], overrides[i][1]);
  ucp_params_t parameters = {.field_mask =
                                 UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK,
                             .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP,
                             .tag_sender_mask = MAX_GROUP_SIZE - 1};
  ucs_status_t status =
      ucp.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, &self->context);
  ucp.ucp_config_release(config);
  return ucp_check(status, "it did not start");
}

static c10d_status open_worker(struct ucx *self, struct span *address) {
  ucp_worker_params_t parameters = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                    .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  TRY(open_context(self));
  TRY(ucp_check(ucp.ucp_worker_create(self->context, &parameters, &self->worker),
                "it made no worker"));
  TRY(ucp_check(ucp.ucp_worker_get_efd(self->worker, &self->events), "it cannot wake a sleeper"));
  TRY(ucp_check(ucp.ucp_worker_get_address(self->worker, &self->address, &address->length),
                "it has no address"));
  address->start = (const char *)self->address;
  return C10D_OK;
}

/* UCX's own threads inherit the mask, and so take none of the program's signals. */
static c10d_status open_without_signals(struct ucx *self, struct span *address) {
  sigset_t callers = signals_block_all();
  lock(self);
  c10d_status status = ucp_load();
  if (status == C10D_OK)
    status = open_worker(self, address);
  worker_leave(self);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  return status;
}

c10d_status ucx_open(const struct mesh *mesh, struct ucx **out, struct span *address) {
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      return FAIL(C10D_E_SYSTEM, "descriptor %d is closed, and a socket of UCX would take it", fd);
  struct ucx *self = *out = malloc(sizeof *self);
  if (!self)
    return FAIL_MEMORY("UCX");
  *self = (struct ucx){mesh, .doorbell = -1, .lock = PTHREAD_MUTEX_INITIALIZER,
                       .endpoints = calloc((size_t)mesh->size, sizeof(ucp_ep_h))};
  if (!self->endpoints)
    return FAIL_MEMORY("UCX");
  TRY(doorbell_open(&self->doorbell));
  TRY(open_without_signals(self, address));
  TRY(thread_start(&self->thread, "c10d-ucx", drive, self));
  self->has_thread = true;
  return C10D_OK;
}

/* Closing by force needs no peer, and ends the requests, without which UCX asserts. */
void worker_stop(struct ucx *self) {
  enum { CLOSING_MS = 250 };
  static const ucp_request_param_t by_force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                               .flags = UCP_EP_CLOSE_FLAG_FORCE};
  int64_t deadline = deadline_in(CLOSING_MS);
  await(self, start_flush(self), deadline_in(CLOSING_MS / 5), NULL); /* 1.13 asserts in a wire-up */
  for (int peer = 0; peer < self->mesh->size; peer++)
    if (self->endpoints[peer])
      await(self, ucp.ucp_ep_close_nbx(self->endpoints[peer], &by_force), deadline, NULL);
  await(self, start_flush(self), deadline, NULL); /* older releases finish closing only in this */
  while (worker_progress(self) && clock_now() < deadline)
    continue;
  if (self->address)
    ucp.ucp_worker_release_address(self->worker, self->address);
  ucp.ucp_worker_destroy(self->worker);
  self->worker = NULL;
  doorbell_ring(self->doorbell);
}

void ucx_close(struct ucx *self) {
  if (!self)
    return;
  lock(self);
  if (self->worker)
    worker_stop(self);
  if (self->context)
    ucp.ucp_cleanup(self->context);
  worker_leave(self);
  if (self->has_thread)
    pthread_join(self->thread, NULL);
  descriptor_close(&self->doorbell);
  free(self->endpoints);
  free(self->addresses);
  free(self);
}
