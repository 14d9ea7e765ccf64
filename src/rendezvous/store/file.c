/* A store in a file: a heading, and then every request that changed something. Each process locks
 * the file, replays what is new to it, and serves its own request. */
#include "base/file.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "rendezvous/store/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char heading[] = "c10d-store 1\n";

struct file_channel {
  struct channel channel;
  int fd;
  off_t replayed;
  struct table table;
  char path[];
};

static int set_lock(const struct file_channel *self, short type) {
  return fcntl(self->fd, F_OFD_SETLK, &(struct flock){.l_type = type});
}

/* By polling, so that a holder that is stopped cannot hang the others. */
static c10d_status lock_file(const struct file_channel *self) {
  int64_t deadline = deadline_in(self->channel.timeout_ms);
  for (int64_t pause = 100 * MICROSECOND; set_lock(self, F_WRLCK) != 0;
       pause = longer_pause(pause)) {
    if (errno != EAGAIN && errno != EACCES && errno != EINTR)
      return FAIL_ERRNO("cannot lock %s", self->path);
    if (clock_now() >= deadline)
      return FAIL(C10D_E_TIMEOUT, "another process keeps %s locked", self->path);
    clock_nap(pause);
  }
  return C10D_OK;
}

static c10d_status append(struct file_channel *self, struct span bytes) {
  if (!file_write_all(self->fd, bytes.start, bytes.length, self->replayed))
    return FAIL_ERRNO("cannot write to %s", self->path);
  self->replayed += (off_t)bytes.length;
  return C10D_OK;
}

static c10d_status check_heading(struct file_channel *self) {
  char found[sizeof heading] = "";
  struct stat file;
  if (fstat(self->fd, &file) == 0 && !S_ISREG(file.st_mode))
    return FAIL(C10D_E_ARGUMENT, "%s is not a regular file", self->path);
  ssize_t got = pread(self->fd, found, sizeof heading - 1, 0);
  if (got < 0)
    return FAIL_ERRNO("cannot read %s", self->path);
  if (got == 0)
    return append(self, (struct span){heading, sizeof heading - 1});
  if (strcmp(found, heading) != 0)
    return FAIL(C10D_E_FORMAT, "%s is not a c10d store, and was left as it is; name a new file",
                self->path);
  self->replayed = got;
  return C10D_OK;
}

static c10d_status replay(struct file_channel *self, struct buffer *unread,
                          struct buffer *answers) {
  for (;;) {
    size_t most = max_size(64 * KIB, unread->size), served = 0, used = 0;
    char *room = buffer_room(unread, most);
    ssize_t got = room ? pread(self->fd, room, most, self->replayed + (off_t)unread->size) : -1;
    if (got < 0)
      return FAIL_ERRNO("cannot read %s", self->path);
    if (got == 0) /* what is left over is half a request, from a process that was killed */
      return unread->size == 0 || ftruncate(self->fd, self->replayed) == 0
                 ? C10D_OK
                 : FAIL_ERRNO("cannot repair %s", self->path);
    unread->size += (size_t)got;
    enum outcome outcome;
    while ((outcome = table_serve(&self->table,
                                  (struct span){unread->bytes + served, unread->size - served},
                                  &used, answers)) == OUTCOME_DONE) {
      served += used;
      answers->size = 0;
    }
    self->replayed += (off_t)served;
    buffer_drop_front(unread, served);
    if (outcome == OUTCOME_NO_MEMORY)
      return FAIL_MEMORY("the store");
    if (outcome != OUTCOME_INCOMPLETE)
      return FAIL(C10D_E_FORMAT, "%s is damaged; remove it", self->path);
  }
}

static c10d_status serve(struct file_channel *self, struct span request, struct buffer *reply) {
  struct buffer unread = {0};
  if (self->replayed == 0)
    TRY(check_heading(self));
  c10d_status status = replay(self, &unread, reply);
  buffer_free(&unread);
  TRY(status);
  uint64_t changes = self->table.changes;
  size_t used;
  enum outcome outcome = table_serve(&self->table, request, &used, reply);
  if (outcome == OUTCOME_NOT_A_NUMBER)
    return FAIL(C10D_E_FORMAT, NOT_A_COUNTER);
  if (outcome == OUTCOME_NO_MEMORY)
    return FAIL_MEMORY("the store");
  return changes == self->table.changes ? C10D_OK : append(self, request);
}

static c10d_status ask(struct channel *channel, struct span request, enum reply_shape shape,
                       struct buffer *reply) {
  struct file_channel *self = (struct file_channel *)channel;
  TRY(lock_file(self));
  c10d_status status = serve(self, request, reply);
  set_lock(self, F_UNLCK);
  if (status != C10D_OK) { /* the table may be ahead of the file, so the next call starts over */
    table_free(&self->table);
    self->replayed = 0;
  }
  if (status == C10D_OK && shape == REPLY_STRING)
    buffer_drop_front(reply, sizeof(uint64_t));
  return status;
}

static c10d_status await_keys(struct channel *channel, struct span request, int64_t deadline,
                              bool *present) {
  for (int64_t pause = MILLISECOND;; pause = longer_pause(pause)) {
    struct buffer reply = {0};
    c10d_status status = ask(channel, request, REPLY_BYTE, &reply);
    *present = reply.size > 0;
    buffer_free(&reply);
    if (status != C10D_OK || *present || clock_now() >= deadline)
      return status;
    clock_nap(pause);
  }
}

static void close_channel(struct channel *channel) {
  struct file_channel *self = (struct file_channel *)channel;
  descriptor_close(&self->fd);
  table_free(&self->table);
  free(self);
}

c10d_status file_channel_open(const char *path, int64_t timeout_ms, struct channel **out) {
  struct file_channel *self = calloc(1, sizeof *self + strlen(path) + 1);
  if (!self)
    return FAIL_MEMORY("a store");
  self->channel =
      (struct channel){ask, await_keys, close_channel, .timeout_ms = timeout_ms, .port = -1};
  memcpy(self->path, path, span_of(path).length); /* without a URL's trailing spaces */
  self->fd = OPEN_DESCRIPTOR(
      open(self->path, O_RDWR | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600)); /* it will hold keys */
  struct buffer reply = {0};
  c10d_status status =
      self->fd < 0
          ? FAIL_ERRNO("cannot open %s", path)
          : ask(&self->channel, (struct span){&(char){VERB_COUNT_KEYS}, 1}, REPLY_WORD, &reply);
  buffer_free(&reply);
  if (status == C10D_OK)
    *out = &self->channel;
  else
    close_channel(&self->channel);
  return status;
}
