/* Cards through PMI-1, which MPICH's mpiexec and `srun --mpi=pmi2` offer on an inherited socket:
 * one line of name=value words each way. */
#include "base/clock.h"
#include "base/numbers.h"
#include "rendezvous/rendezvous.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_CAPACITY = 2048, PIECE_BYTES = 256 }; /* in hexadecimal, within any server's limit */

struct pmi {
  int fd;
  int64_t deadline;
  char space[300]; /* the job's key-value space */
  char reply[LINE_CAPACITY];
};

static pid_t started_by;
static int started_fd;

static struct span field_of(const struct pmi *pmi, const char *name) {
  const char *found = strstr(pmi->reply, name);
  found = found ? found + strlen(name) : "";
  return (struct span){found, strcspn(found, " ")};
}

/* The socket is shared with MPI, so it stays blocking, and nothing is read past the line's end. */
PRINTF_LIKE(2) static c10d_status converse(struct pmi *pmi, const char *format, ...) {
  char request[LINE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(request, sizeof request, format, arguments);
  va_end(arguments);
  enum progress progress = socket_write_all(pmi->fd, request, strlen(request), pmi->deadline);
  request[strcspn(request, " \n")] = '\0';
  for (size_t got = 0; progress == PROGRESS_DONE && got + 1 < sizeof pmi->reply;) {
    progress = socket_wait(pmi->fd, POLLIN, pmi->deadline)
                   ? socket_read_more(pmi->fd, pmi->reply, got + 1, &got)
                   : PROGRESS_PENDING;
    if (progress != PROGRESS_DONE || pmi->reply[got - 1] != '\n')
      continue;
    pmi->reply[got - 1] = '\0';
    struct span result = field_of(pmi, " rc=");
    return result.length == 0 || span_is(result, "0")
               ? C10D_OK
               : FAIL(C10D_E_RENDEZVOUS, "PMI refused %s: %.200s", request, pmi->reply);
  }
  if (progress == PROGRESS_PENDING)
    return FAIL(C10D_E_TIMEOUT,
                "set-up timed out in PMI's %s: not every rank came, and PMI cannot say which",
                request);
  return FAIL(C10D_E_RENDEZVOUS, "PMI_FD is %d, but no launcher answers there", pmi->fd);
}

/* mpiexec kills the other ranks if one exits without this, and nothing can use PMI after it. */
static void finalize(void) {
  if (getpid() == started_by)
    converse(&(struct pmi){.fd = started_fd, .deadline = deadline_in(1000)}, "cmd=finalize\n");
}

static c10d_status start(struct pmi *pmi) {
  bool mpi_has_started;
  TRY(check_mpi_is_first("PMI", &mpi_has_started));
  if (!mpi_has_started && started_by == 0) {
    TRY(converse(pmi, "cmd=init pmi_version=1 pmi_subversion=1\n"));
    started_by = getpid();
    started_fd = pmi->fd;
    atexit(finalize);
  }
  TRY(converse(pmi, "cmd=get_my_kvsname\n"));
  struct span name = field_of(pmi, " kvsname=");
  snprintf(pmi->space, sizeof pmi->space, "%.*s", (int)name.length, name.start);
  return C10D_OK;
}

static c10d_status put(struct pmi *pmi, unsigned round, const struct introduction *own) {
  for (size_t start = 0; start < sizeof *own; start += PIECE_BYTES) {
    char text[2 * PIECE_BYTES + 1] = "";
    for (size_t i = 0; i < min_size(PIECE_BYTES, sizeof *own - start); i++)
      snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)own)[start + i]);
    TRY(converse(pmi, "cmd=put kvsname=%s key=c10d-%u-%d-%zu value=%s\n", pmi->space, round,
                 own->rank, start, text));
  }
  return C10D_OK;
}

static c10d_status get(struct pmi *pmi, unsigned round, int rank, struct introduction *out) {
  for (size_t start = 0; start < sizeof *out; start += PIECE_BYTES) {
    TRY(converse(pmi, "cmd=get kvsname=%s key=c10d-%u-%d-%zu\n", pmi->space, round, rank, start));
    struct span text = field_of(pmi, " value=");
    for (size_t i = 0; i < min_size(text.length / 2, min_size(PIECE_BYTES, sizeof *out - start));
         i++)
      ((unsigned char *)out)[start + i] =
          (unsigned char)strtol((char[]){text.start[2 * i], text.start[2 * i + 1], 0}, NULL, 16);
  }
  return C10D_OK;
}

c10d_status get_cards_through_pmi(struct rendezvous *self) {
  static unsigned rounds;
  unsigned round = rounds++;
  struct pmi pmi = {.fd = self->launch.pmi_fd, .deadline = self->deadline};
  TRY(start(&pmi));
  TRY(put(&pmi, round, &self->own));
  TRY(converse(&pmi, "cmd=barrier_in\n"));
  for (int rank = 0; rank < self->launch.size; rank++) {
    struct introduction introduction = {0};
    TRY(get(&pmi, round, rank, &introduction));
    TRY(rendezvous_admit(self, &introduction));
  }
  return C10D_OK;
}
