/* What links between hosts must do, whatever carries them. */
#include "ranks/support/rank.h"

#include "process_group/group.h"
#include "transport/link.h"

#include <stdio.h>
#include <stdlib.h>

/* Rank 1 takes nothing, so whatever rank 0 could send would lie in its memory. */
CASE(root_cannot_run_far_ahead) {
  static char data[4 * KIB];
  size_t sent = 0;
  EXPECT_OK(c10d_barrier(self->group, NULL));
  while (self->rank == 0 && sent < 64 * MIB &&
         c10d_broadcast(self->group, c10d_tensor_wrap(data, sizeof data, C10D_INT8, C10D_CPU), 0,
                        &(c10d_call){.timeout_ms = 300}) == C10D_OK)
    sent += sizeof data;
  EXPECT(sent < 64 * MIB);
  while (!health_has_failed(&self->group->health))
    sleep_ms(10);
}

/* Rank 1 takes what rank 0 offered only after that has given up, and has reused the memory. */
CASE(failed_call_gives_its_tensor_back) {
  enum { BYTES = MIB };
  char *data = memset(must_allocate(BYTES), self->rank == 0, BYTES), header[8] = "";
  struct mesh *mesh = &self->group->mesh;
  struct frame frame = {header, data, sizeof header, BYTES, 0};
  struct wait wait = {.timeout_ms = 60000};
  struct arrival arrival;
  struct link *link = NULL;
  if (self->rank == 0) {
    EXPECT_OK(link_dial(mesh, 1, PURPOSE_MESSAGES, &wait, &link));
    while (frame.moved < sizeof header)
      EXPECT(link_write(link, &frame) >= 0);
    EXPECT(link_write(link, &frame) == 0);
    link_abandon(link);
    memset(data, 2, BYTES);
    EXPECT_OK(mesh_await(mesh, 1, PURPOSE_SEGMENT, &wait, &arrival));
    arrival_close(&arrival);
  } else {
    EXPECT_OK(mesh_await(mesh, 0, PURPOSE_MESSAGES, &wait, &arrival));
    EXPECT_OK(link_accept(mesh, arrival, &link));
    EXPECT(socket_wait(link->fd, POLLIN, deadline_in(60000)));
    for (int64_t end = deadline_in(200); !frame_done(&frame) && clock_now() < end;)
      link_read(link, &frame);
    EXPECT(!frame_done(&frame));
    struct dial done = dial_to(0, PURPOSE_SEGMENT, -1);
    EXPECT_OK(mesh_dial(mesh, &done, &wait));
    descriptor_close(&done.fd);
  }
  link_close(link);
  free(data);
}

/* Rank 0 writes past the cipher, as someone on the network would. */
CASE(forged_frame_reaches_no_tensor) {
  int value = 7;
  struct link *link = NULL;
  if (self->rank == 0) {
    EXPECT_OK(link_dial(&self->group->mesh, 1, PURPOSE_MESSAGES,
                        &(struct wait){.timeout_ms = 60000}, &link));
    EXPECT(link && send(link->fd, (char[200]){0}, 200, 0) == 200);
    EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_PEER, "altered or replayed");
  } else {
    EXPECT_ERROR(c10d_recv(self->group, C10D_TENSOR(&value, 1), 0, 0, NULL), C10D_E_FORMAT,
                 "from rank 0 was altered or replayed");
  }
  EXPECT(value == 7);
  link_close(link);
}

/* tests/hosts.py looks for these words on the wire. */
CASE(words_travel) {
  char words[32] = "attack at dawn";
  c10d_tensor tensor = c10d_tensor_wrap(words, sizeof words, C10D_INT8, C10D_CPU);
  EXPECT_OK(c10d_broadcast(self->group, tensor, 0, NULL));
  EXPECT_OK((self->rank ? c10d_recv : c10d_send)(self->group, tensor, !self->rank, 0, NULL));
  EXPECT(strcmp(words, "attack at dawn") == 0);
}

CASE(report_the_backend) {
  printf("rank %d uses %s\n", self->rank, c10d_group_backend(self->group, C10D_CPU));
}

CASE(receiver_leaves_while_the_sender_sleeps) {
  c10d_tensor tensor = put_garbage(self, MIB, C10D_INT8);
  for (int round = 0; round < 20; round++) {
    c10d_group *pair;
    EXPECT_OK(c10d_group_split(self->group, 0, 0, &pair));
    sleep_ms(self->rank * 5);
    EXPECT_OK((self->rank ? c10d_recv : c10d_send)(pair, tensor, !self->rank, 0, NULL));
    EXPECT_OK(c10d_group_destroy(pair));
  }
  drop_tensor(tensor);
}
