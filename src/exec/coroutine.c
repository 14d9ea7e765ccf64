#include "exec/coroutine.h"

#include "base/numbers.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#else
#define __tsan_create_fiber(flags) NULL      // NOLINT(bugprone-reserved-identifier)
#define __tsan_get_current_fiber() NULL      // NOLINT(bugprone-reserved-identifier)
#define __tsan_switch_to_fiber(fiber, flags) // NOLINT(bugprone-reserved-identifier)
#define __tsan_destroy_fiber(fiber)          // NOLINT(bugprone-reserved-identifier)
#endif

#define STACK_BYTES MIB /* of which a call touches a few pages */
#define GUARD_BYTES (64 * KIB)

struct context {
  ucontext_t registers;
  void *fiber; /* ThreadSanitizer's */
};

struct coroutine {
  struct context own, resumer;
  char *stack;
  void (*run)(void *);
  bool has_returned;
  void *argument;
};

static _Thread_local struct coroutine *started;

static void switch_context(struct context *from, struct context *to) {
  __tsan_switch_to_fiber(to->fiber, 0);
  swapcontext(&from->registers, &to->registers);
}

static void run_functions(void) {
  for (struct coroutine *self = started;; switch_context(&self->own, &self->resumer)) {
    self->run(self->argument);
    self->has_returned = true;
  }
}

static void prepare_context(struct coroutine *self) {
  getcontext(&self->own.registers);
  self->own.registers.uc_stack =
      (stack_t){.ss_sp = self->stack + GUARD_BYTES, .ss_size = STACK_BYTES};
  makecontext(&self->own.registers, run_functions, 0);
  self->own.fiber = __tsan_create_fiber(0);
}

struct coroutine *coroutine_create(void) {
  struct coroutine *self = calloc(1, sizeof *self);
  if (!self)
    return NULL;
  self->stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (self->stack == MAP_FAILED) {
    free(self);
    return NULL;
  }
  mprotect(self->stack, GUARD_BYTES, PROT_NONE);
  prepare_context(self);
  return self;
}

void coroutine_free(struct coroutine *self) {
  if (!self)
    return;
  __tsan_destroy_fiber(self->own.fiber);
  munmap(self->stack, GUARD_BYTES + STACK_BYTES);
  free(self);
}

bool coroutine_resume(struct coroutine *self) {
  pthread_sigmask(SIG_SETMASK, NULL, &self->own.registers.uc_sigmask); /* which a switch installs */
  self->resumer.fiber = __tsan_get_current_fiber();
  switch_context(&self->resumer, &self->own);
  return self->has_returned;
}

bool coroutine_start(struct coroutine *self, void (*run)(void *), void *argument) {
  self->run = run;
  self->has_returned = false;
  self->argument = argument;
  started = self;
  bool has_returned = coroutine_resume(self);
  started = NULL;
  return has_returned;
}

bool coroutine_suspend(void) {
  struct coroutine *self = started;
  if (self)
    switch_context(&self->own, &self->resumer);
  return self != NULL;
}
