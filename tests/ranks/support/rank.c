#include "ranks/support/rank.h"

#include "base/clock.h"
#include "gpu_choice.h"
#include "ranks/support/bare_backend.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct entry {
  const char *name;
  rank_case *run;
  bool makes_own_group;
} cases[512];
static size_t case_count;

static const char *running_case = "start";
static int running_rank = -1;
static bool cuda, bare;

void register_case(const char *name, rank_case *run, bool makes_own_group) {
  EXPECT(case_count < sizeof cases / sizeof *cases);
  cases[case_count++] = (struct entry){name, run, makes_own_group};
}

void rank_fail(const char *file, int line, const char *format, ...) {
  char message[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%s:%d: %s failed on rank %d: %s\n", file, line, running_case, running_rank,
          message);
  _exit(1);
}

void expect_status(const char *file, int line, c10d_status got, c10d_status expected) {
  if (got != expected)
    rank_fail(file, line, "expected %s, got %s (%s)", c10d_status_name(expected),
              c10d_status_name(got), got == C10D_OK ? "no error" : c10d_last_error());
}

void expect_text(const char *file, int line, const char *text, const char *part) {
  if (!strstr(text, part))
    rank_fail(file, line, "expected \"%s\" in \"%s\"", part, text);
}

void *must_allocate(size_t bytes) {
  void *memory = calloc(1, bytes + 1);
  EXPECT(memory);
  return memory;
}

c10d_tensor put_tensor(const struct rank *self, const void *data, size_t count, c10d_dtype dtype) {
  c10d_tensor tensor;
  EXPECT_OK(c10d_tensor_alloc(count, dtype, self->device, &tensor));
  EXPECT_OK(c10d_tensor_copy(tensor, c10d_tensor_wrap(data, count, dtype, C10D_CPU)));
  return tensor;
}

c10d_tensor put_garbage(const struct rank *self, size_t count, c10d_dtype dtype) {
  size_t bytes = count * c10d_dtype_size(dtype);
  c10d_tensor tensor;
  if (self->device.type == C10D_DEVICE_CPU && count > 0) {
    EXPECT_OK(c10d_tensor_alloc(count, dtype, self->device, &tensor));
    memset(tensor.data, GARBAGE, bytes);
  } else {
    void *garbage = memset(must_allocate(bytes), GARBAGE, bytes);
    tensor = put_tensor(self, garbage, count, dtype);
    free(garbage);
  }
  return tensor;
}

void read_tensor(const struct rank *self, c10d_tensor tensor, void *data) {
  if (tensor.device.type == C10D_DEVICE_CUDA && self->group)
    EXPECT_OK(c10d_group_sync(self->group));
  EXPECT_OK(c10d_tensor_copy(c10d_tensor_wrap(data, tensor.count, tensor.dtype, C10D_CPU), tensor));
}

void take_tensor(const struct rank *self, c10d_tensor tensor, void *data) {
  read_tensor(self, tensor, data);
  drop_tensor(tensor);
}

void drop_tensor(c10d_tensor tensor) {
  EXPECT_OK(c10d_tensor_free(tensor));
}

c10d_tensor slice_tensor(c10d_tensor tensor, size_t start, size_t count) {
  return c10d_tensor_wrap((char *)tensor.data + start * c10d_dtype_size(tensor.dtype), count,
                          tensor.dtype, tensor.device);
}

void sleep_ms(int milliseconds) {
  for (int64_t until = deadline_in(milliseconds), left; (left = until - clock_now()) > 0;)
    clock_nap(left);
}

struct rank rank_in(const struct rank *self, c10d_group *group) {
  if (group && bare)
    use_bare_backend(group);
  return (struct rank){group, c10d_group_rank(group), c10d_group_size(group), self->device, ""};
}

static int number_from(const char *variable, int otherwise) {
  const char *text = getenv(variable);
  return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static void run_case(const struct entry *entry, const char *argument) {
  struct rank self = {NULL, number_from("RANK", 0), number_from("WORLD_SIZE", 1), C10D_CPU,
                      argument};
  running_case = entry->name;
  running_rank = self.rank;
  if (!entry->makes_own_group) {
    EXPECT_OK(c10d_group_create(NULL, &self.group));
    running_rank = self.rank = c10d_group_rank(self.group);
    self.size = c10d_group_size(self.group);
    if (bare)
      use_bare_backend(self.group);
  }
  if (cuda)
    self.device = C10D_CUDA(device_for_local_rank(self.rank));
  entry->run(&self);
  EXPECT_OK(c10d_group_destroy(self.group));
}

static const struct entry *find_case(const char *name, size_t length) {
  for (size_t i = 0; i < case_count; i++)
    if (strlen(cases[i].name) == length && strncmp(cases[i].name, name, length) == 0)
      return &cases[i];
  rank_fail(__FILE__, __LINE__, "there is no case %s", name);
}

int main(int argc, char **argv) {
  cuda = argc > 1 && strcmp(argv[1], "--cuda") == 0;
  bare = argc > 1 && strcmp(argv[1], "--bare") == 0;
  EXPECT_THAT(argc > 1 + cuda + bare, "usage: ranks [--cuda | --bare] CASE[=ARGUMENT]...");
  for (int i = 1 + cuda + bare; i < argc; i++) {
    size_t length = strcspn(argv[i], "=");
    run_case(find_case(argv[i], length), argv[i] + length + (argv[i][length] == '='));
  }
  return 0;
}

bool runs_on_ucx(void) {
  const char *transport = getenv("C10D_TRANSPORT");
  return transport && strcmp(transport, "ucx") == 0;
}
