#include "process_group/health/notice.h"

#include "base/descriptor.h"
#include "base/numbers.h"

#include <poll.h>
#include <stdlib.h>

enum {
  WAVE = 64,     /* connections open at once */
  WAVE_MS = 300, /* how long a rank has to answer */
  RETRY_MS = 10, /* between attempts at a rank that cannot be dialled yet */
};

enum progress notice_read_more(int fd, struct notice *notice, size_t *got) {
  enum progress progress = socket_read_more(fd, notice, sizeof *notice, got);
  if (progress == PROGRESS_DONE) {
    notice->error.message[sizeof notice->error.message - 1] = '\0';
    if ((unsigned)notice->error.status > C10D_E_ABORTED)
      notice->error.status = C10D_E_PEER;
  }
  return progress;
}

bool notice_send(int fd, const struct notice *notice) {
  return socket_write_all(fd, notice, sizeof *notice, 0) == PROGRESS_DONE;
}

enum progress probe_step(const struct mesh *mesh, struct probe *probe,
                         const struct notice *notice) {
  if (!probe->sent) {
    /* Trouble on this side says nothing of the peer, and must not replace the caller's message. */
    struct saved_error kept;
    enum progress progress;
    error_save(&kept, C10D_E_PEER);
    if (mesh_dial_step(mesh, &probe->dial, &progress) != C10D_OK)
      error_restore(&kept);
    if (progress != PROGRESS_DONE)
      return progress;
    probe->sent = true;
    notice_send(probe->dial.fd, notice);
  }
  if (notice->kind != NOTICE_QUESTION)
    return PROGRESS_DONE;
  enum progress progress = notice_read_more(probe->dial.fd, &probe->answer, &probe->got);
  if (progress != PROGRESS_CLOSED)
    return progress;
  /* A live rank may drop a connection. Only a refusal or a wrong countersign shows it gone. */
  probe_close(probe);
  probe_start(probe, probe->dial.peer);
  probe->dial.doubts = !mesh_is_near(mesh, probe->dial.peer);
  return PROGRESS_PENDING;
}

void probe_close(struct probe *probe) {
  descriptor_close(&probe->dial.fd);
}

struct survey {
  const struct mesh *mesh;
  const struct notice *notice;
  survey_callback *callback;
  void *context;
};

static void run_wave(const struct survey *survey, struct probe *probes, size_t count) {
  int64_t deadline = deadline_in(WAVE_MS);
  while (count > 0) {
    struct pollfd polls[WAVE];
    bool late = clock_now() >= deadline;
    for (size_t i = 0; i < count;) {
      struct probe *probe = &probes[i];
      enum progress outcome = probe_step(survey->mesh, probe, survey->notice);
      if (outcome == PROGRESS_PENDING && !late) {
        polls[i++] = probe_poll_entry(probe);
        continue;
      }
      if (survey->callback)
        survey->callback(survey->context, probe->dial.peer, outcome, &probe->answer);
      probe_close(probe);
      if (i < --count)
        *probe = probes[count];
    }
    poll(polls, count, count > 0 ? RETRY_MS : 0);
  }
}

void survey(const struct mesh *mesh, const struct notice *notice, survey_callback *callback,
            void *context) {
  struct survey survey = {mesh, notice, callback, context};
  size_t wave = min_size(WAVE, (size_t)mesh->size), count = 0;
  struct probe spare, *many = malloc(wave * sizeof *many);
  struct probe *probes = many ? many : &spare; /* running out of memory must be told too */
  for (int distance = 1; distance < mesh->size; distance++) {
    probe_start(&probes[count++], (mesh->rank + distance) % mesh->size);
    if (count == wave || !many || distance == mesh->size - 1) {
      run_wave(&survey, probes, count);
      count = 0;
    }
  }
  free(many);
}
