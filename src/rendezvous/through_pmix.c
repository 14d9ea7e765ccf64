/* Cards through PMIx, which Open MPI's mpirun and `srun --mpi=pmix` offer. The library is loaded at
 * run time, and its few types are declared here: they are fixed by its standard ABI. */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/shared_library.h"
#include "rendezvous/rendezvous.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PMIX_BOOL = 1, PMIX_INT = 6, PMIX_BYTES = 27, PMIX_GLOBAL = 3, PMIX_TIMEOUT = -24 };

struct pmix_process {
  char job[256];
  uint32_t rank;
};

struct pmix_value {
  uint16_t type;
  union {
    bool flag;
    int integer;
    struct {
      void *start;
      size_t size;
    } bytes;
    char largest[24];
  };
};

struct pmix_info {
  char key[512];
  uint32_t flags;
  struct pmix_value value;
};
_Static_assert(sizeof(struct pmix_process) == 260 && sizeof(struct pmix_info) == 552,
               "PMIx's layout");

static struct {
  int (*init)(struct pmix_process *, struct pmix_info *, size_t);
  int (*finalize)(struct pmix_info *, size_t);
  int (*put)(uint8_t, const char *, struct pmix_value *);
  int (*commit)(void);
  int (*fence)(struct pmix_process *, size_t, struct pmix_info *, size_t);
  int (*get)(struct pmix_process *, const char *, struct pmix_info *, size_t, struct pmix_value **);
  const char *(*error_string)(int);
  struct pmix_process self;
  pid_t started_by;
} pmix;

static c10d_status check(const char *function, int result) {
  return result == 0
             ? C10D_OK
             : FAIL(C10D_E_RENDEZVOUS, "%s failed: %s", function, pmix.error_string(result));
}

/* mpirun takes an exit without this for a failure. */
static void finalize(void) {
  if (getpid() == pmix.started_by)
    pmix.finalize(NULL, 0);
}

/* MPI's own copy, if it has loaded one: a second would crash. Its plug-ins need its symbols. */
static c10d_status load(void) {
  static const struct symbol symbols[] = {{"PMIx_Init", &pmix.init},
                                          {"PMIx_Finalize", &pmix.finalize},
                                          {"PMIx_Put", &pmix.put},
                                          {"PMIx_Commit", &pmix.commit},
                                          {"PMIx_Fence", &pmix.fence},
                                          {"PMIx_Get", &pmix.get},
                                          {"PMIx_Error_string", &pmix.error_string}};
  if (shared_library_load("libpmix.so.2", RTLD_GLOBAL, symbols, LENGTH(symbols)) == C10D_OK)
    return C10D_OK;
  return FAIL(C10D_E_RENDEZVOUS,
              "the job spans hosts, and libpmix.so.2 did not load (%s); put its folder in "
              "LD_LIBRARY_PATH, or set MASTER_ADDR and MASTER_PORT",
              c10d_last_error());
}

static c10d_status start(void) {
  bool mpi_has_started;
  if (pmix.started_by)
    return C10D_OK;
  TRY(check_mpi_is_first("PMIx", &mpi_has_started));
  TRY(load());
  sigset_t all, callers; /* it starts a thread */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  int result = pmix.init(&pmix.self, NULL, 0);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  TRY(check("PMIx_Init", result));
  pmix.started_by = getpid();
  atexit(finalize);
  return C10D_OK;
}

/* A rank whose card does not come in time is left without one. */
static c10d_status get_card(struct rendezvous *self, const char *key, int rank) {
  struct pmix_process process = pmix.self;
  struct pmix_info timeout = {
      "pmix.timeout", 0, {PMIX_INT, .integer = deadline_left_ms(self->deadline) / 1000 + 1}};
  struct pmix_value *value = NULL;
  struct introduction introduction = {0};
  process.rank = (uint32_t)rank;
  int result = pmix.get(&process, key, &timeout, 1, &value);
  if (result != 0 && clock_now() >= self->deadline)
    return C10D_OK;
  TRY(check("PMIx_Get", result));
  if (value->type == PMIX_BYTES) {
    memcpy(&introduction, value->bytes.start, min_size(value->bytes.size, sizeof introduction));
    free(value->bytes.start);
  }
  free(value);
  return rendezvous_admit(self, &introduction);
}

c10d_status get_cards_through_pmix(struct rendezvous *self) {
  static unsigned rounds; /* a key that is used again races with slow readers */
  char key[32];
  snprintf(key, sizeof key, "c10d.card.%u", rounds++);
  TRY(start());
  TRY(check("PMIx_Put",
            pmix.put(PMIX_GLOBAL, key,
                     &(struct pmix_value){PMIX_BYTES, .bytes = {&self->own, sizeof self->own}})));
  TRY(check("PMIx_Commit", pmix.commit()));
  struct pmix_info options[] = {
      {"pmix.collect", 0, {PMIX_BOOL, .flag = true}},
      {"pmix.timeout", 0, {PMIX_INT, .integer = deadline_left_ms(self->deadline) / 1000 + 1}}};
  int result = pmix.fence(NULL, 0, options, 2);
  if (result != PMIX_TIMEOUT)
    TRY(check("PMIx_Fence", result));
  int missing = 0;
  for (int rank = 0; rank < self->launch.size && missing < 10; rank++) { /* each costs a second */
    if (rank != self->launch.rank)
      TRY(get_card(self, key, rank));
    missing += self->cards[rank].pid == 0;
  }
  return missing ? rendezvous_check_time(self, "PMIx") : C10D_OK;
}
