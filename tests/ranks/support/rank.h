/* The rank side of the tests. The `ranks` program runs the cases named on its command line as one
 * rank of a job, and needs no test framework, so it also runs where there is none:
 *
 *   c10d run -n 3 ranks [--cuda | --bare] CASE[=ARGUMENT]...
 *
 * --cuda puts the cases' tensors on GPUs, and --bare uses the backend of bare_backend.h.
 * A failed expectation prints its place and ends the process with status 1. */
#pragma once

#include "support/sanitized.h"

#include <c10d/c10d.h>

#include <string.h>

struct rank {
  c10d_group *group; /* destroyed after the case, unless the case sets it to NULL */
  int rank, size;
  c10d_device device;   /* where the case should put its tensors */
  const char *argument; /* "" if none was given */
};

typedef void rank_case(struct rank *self);

void register_case(const char *name, rank_case *run, bool makes_own_group);

#define DEFINE_CASE(name, makes_own_group)                                                         \
  static rank_case name;                                                                           \
  __attribute__((constructor)) static void register_##name(void) {                                 \
    register_case(#name, name, makes_own_group);                                                   \
  }                                                                                                \
  static void name(__attribute__((unused)) struct rank *self)

#define CASE(name) DEFINE_CASE(name, false)

/* `group` starts as NULL; rank and size come from RANK and WORLD_SIZE. */
#define CASE_WITHOUT_GROUP(name) DEFINE_CASE(name, true)

__attribute__((format(printf, 3, 4))) _Noreturn void rank_fail(const char *file, int line,
                                                               const char *format, ...);
void expect_status(const char *file, int line, c10d_status got, c10d_status expected);
void expect_text(const char *file, int line, const char *text, const char *part);

#define EXPECT_THAT(condition, ...)                                                                \
  ((condition) ? (void)0 : rank_fail(__FILE__, __LINE__, __VA_ARGS__))
#define EXPECT(condition) EXPECT_THAT(condition, "%s", #condition)
#define EXPECT_STATUS(call, status) expect_status(__FILE__, __LINE__, call, status)
#define EXPECT_OK(call) EXPECT_STATUS(call, C10D_OK)
#define EXPECT_TEXT(text, part) expect_text(__FILE__, __LINE__, text, part)
#define EXPECT_MESSAGE(part) EXPECT_TEXT(c10d_last_error(), part)
#define EXPECT_ERROR(call, status, part) (EXPECT_STATUS(call, status), EXPECT_MESSAGE(part))

/* Zeroed memory; never NULL. */
void *must_allocate(size_t bytes);

/* A new tensor on the rank's device, holding `data`. Free it with take_tensor or drop_tensor. */
c10d_tensor put_tensor(const struct rank *self, const void *data, size_t count, c10d_dtype dtype);

/* The same, with GARBAGE in every byte. */
enum { GARBAGE = 0x5a };
c10d_tensor put_garbage(const struct rank *self, size_t count, c10d_dtype dtype);

/* Waits for the group's work, and copies the tensor to `data`. */
void read_tensor(const struct rank *self, c10d_tensor tensor, void *data);
void take_tensor(const struct rank *self, c10d_tensor tensor, void *data); /* and frees it */
void drop_tensor(c10d_tensor tensor);

/* `count` elements of `tensor`, from `start`. */
c10d_tensor slice_tensor(c10d_tensor tensor, size_t start, size_t count);

bool runs_on_ucx(void);

void sleep_ms(int milliseconds);

/* This rank as a member of another group, which may be NULL. */
struct rank rank_in(const struct rank *self, c10d_group *group);
