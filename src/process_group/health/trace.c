#include "process_group/health/trace.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <c10d/reduce_op.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };

/* Leaves the cause in errno. */
static bool is_writable_folder(const char *path) {
  struct stat status;
  if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) {
    errno = ENOTDIR;
    return false;
  }
  return eaccess(path, W_OK | X_OK) == 0;
}

c10d_status trace_prepare(struct settings *settings) {
  char *folder = settings->trace_folder, absolute[PATH_MAX];
  if (!folder[0])
    return C10D_OK;
  if (folder[0] == '~' || folder[0] == '$')
    return FAIL(C10D_E_ARGUMENT,
                "C10D_TRACE is \"%s\", whose %c no shell has expanded; write the "
                "folder in full",
                folder, folder[0]);
  for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(folder, 0777);
    *slash = '/';
  }
  if ((mkdir(folder, 0777) != 0 && errno != EEXIST) || !realpath(folder, absolute) ||
      !is_writable_folder(absolute)) {
    error_set_errno("C10D_TRACE is \"%s\", which cannot be used as a folder", folder);
    return C10D_E_ARGUMENT;
  }
  if (strlen(absolute) < sizeof settings->trace_folder)
    memcpy(folder, absolute, strlen(absolute) + 1);
  return C10D_OK;
}

/* Ticks become wall-clock time along the line between the group's start and now. */
static int64_t wall_time(const struct moment *start, const struct moment *now, uint64_t ticks) {
  if (ticks == 0 || now->ticks <= start->ticks)
    return 0;
  __extension__ __int128 elapsed = (int64_t)(ticks - start->ticks);
  return start->wall_time + (int64_t)(elapsed * (now->wall_time - start->wall_time) /
                                      (int64_t)(now->ticks - start->ticks));
}

static void write_records(FILE *file, const char *label, const struct recorder *recorder,
                          const struct moment *start, const struct moment *now) {
  uint64_t latest = recorder->latest;
  for (uint64_t sequence = latest - min_size(latest, RECORDER_LENGTH) + 1; sequence <= latest;
       sequence++) {
    struct record record = recorder_find(recorder, sequence);
    const struct signature *call = &record.signature;
    bool running = record.outcome == STILL_RUNNING;
    if (call->sequence == 0)
      continue;
    fprintf(file,
            "%s %" PRIu64 " %s %" PRIu64 " %s %s %" PRId32 " %s %" PRIu32 " %" PRId64 " %" PRId64
            " %s\n",
            label, sequence,
            call->collective == COLLECTIVE_REFUSED ? "refused" : collective_name(call->collective),
            call->count, call->dtype ? c10d_dtype_name(call->dtype) : "-",
            collective_has(call->collective, REDUCES)
                ? c10d_op_kind_name(call->op_kind & ~OP_STAYS_WIDE)
                : "-",
            call->root, call->device_type ? "cuda" : "cpu", call->layout,
            wall_time(start, now, record.started),
            running ? now->wall_time : wall_time(start, now, record.ended),
            running ? "running" : c10d_status_name((c10d_status)record.outcome));
  }
}

static bool format_trace(const struct health *health, const struct saved_error *error, char **bytes,
                         size_t *size) {
  const struct mesh *mesh = health->mesh;
  struct moment now = moment_now();
  char text[ERROR_CAPACITY];
  FILE *file = open_memstream(bytes, size);
  if (!file)
    return false;
  text_copy_printable(text, sizeof text, mesh->own.host_name);
  fprintf(file, "c10d-trace %d\ngroup %016" PRIx64 "\nrank %d %d\nprocess %d %s\n", FORMAT_VERSION,
          mesh->cards[0].nonce, mesh->rank, mesh->size, mesh->own.pid, text);
  if (error) {
    text_copy_printable(text, sizeof text, error->message);
    fprintf(file, "error %s %s\n", c10d_status_name(error->status), text);
  }
  write_records(file, "call", &health->recorder, &health->started, &now);
  write_records(file, "message", &health->messages, &health->started, &now);
  fputs("end\n", file);
  bool complete = !ferror(file);
  return fclose(file) == 0 && complete;
}

static bool write_file(const char *path, const struct health *health,
                       const struct saved_error *error) {
  char *bytes = NULL;
  size_t size = 0;
  int fd = OPEN_DESCRIPTOR(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  bool is_written =
      fd >= 0 && format_trace(health, error, &bytes, &size) && file_write_all(fd, bytes, size, 0);
  descriptor_close(&fd);
  free(bytes);
  return is_written;
}

void trace_write(const struct health *health, const struct saved_error *error) {
  const struct mesh *mesh = health->mesh;
  char path[PATH_MAX], draft[PATH_MAX + 8];
  if (!health->settings->trace_folder[0] || !mesh->cards)
    return;
  snprintf(path, sizeof path, "%s/group-%016" PRIx64 "-rank-%d.trace",
           health->settings->trace_folder, mesh->cards[0].nonce, mesh->rank);
  /* A death half way must not cost the earlier file. */
  snprintf(draft, sizeof draft, "%s.new", path);
  if (write_file(draft, health, error) && rename(draft, path) == 0)
    return;
  char buffer[128];
  log_warning("cannot write the trace %s: %s", path, strerror_r(errno, buffer, sizeof buffer));
  unlink(draft);
}
