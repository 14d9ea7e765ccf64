/* Rank 0 writes packets of its own making on a link for messages, as a faulty peer might. */
#include "ranks/support/rank.h"

#include "p2p/channel.h"
#include "process_group/group.h"

enum { AWAITED_TAG = 1, OTHER_TAG };

static const struct breach {
  struct packet packet;
  size_t copies;
  int links;
} breaches[] = {
    {{.kind = PACKET_CREDIT + 1}, 1, 1},
    {{.kind = PACKET_CREDIT, .credit = 1}, 1, 1}, /* nothing was sent to return it for */
    {{.kind = PACKET_EAGER, .dtype = DTYPE_LIMIT}, 1, 1},
    {{.kind = PACKET_EAGER, .dtype = C10D_INT64, .count = UINT64_C(1) << 61}, 1, 1}, /* 0 bytes */
    {{.kind = PACKET_EAGER, .dtype = C10D_INT8, .tag = OTHER_TAG},
     256 * KIB / MESSAGE_OVERHEAD + 1,
     1},
    {{.kind = PACKET_REQUEST_TO_SEND, .dtype = C10D_INT8, .tag = OTHER_TAG},
     MOST_RENDEZVOUS + 1,
     1},
    {{.kind = PACKET_CLEAR_TO_SEND, .rendezvous = 1}, 1, 1},
    {{.kind = PACKET_EAGER, .dtype = C10D_INT8, .tag = ANY_TAG}, 1, 1},
    {{.kind = PACKET_DATA, .rendezvous = 1}, 1, 1},
    {{.kind = PACKET_CREDIT}, 0, 2},
};

static void write_copies(struct link *link, struct packet packet, size_t copies) {
  for (; copies > 0; copies--) {
    struct frame frame = {&packet, NULL, sizeof packet, 0, 0};
    while (!frame_done(&frame)) {
      ssize_t moved = link_write(link, &frame);
      EXPECT(moved != SOCKET_CLOSED);
      if (moved == 0)
        sleep_ms(1);
    }
  }
}

static void commit(const struct rank *self, const struct breach *breach) {
  c10d_group *pair;
  struct link *links[2] = {NULL};
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &pair));
  if (self->rank == 0) {
    struct wait wait = {.timeout_ms = 60000};
    for (int i = 0; i < breach->links; i++)
      EXPECT_OK(link_dial(&pair->mesh, 1, PURPOSE_MESSAGES, &wait, &links[i]));
    EXPECT(links[0]);
    write_copies(links[0], breach->packet, breach->copies);
  } else {
    c10d_tensor byte = c10d_tensor_wrap(&(char){0}, 1, C10D_INT8, C10D_CPU);
    EXPECT_ERROR(c10d_recv(pair, byte, 0, AWAITED_TAG, NULL), C10D_E_FORMAT,
                 "rank 0 sent a packet that breaks the protocol");
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
  link_close(links[0]);
  link_close(links[1]);
  EXPECT_OK(c10d_group_destroy(pair));
}

CASE(broken_packets_fail_a_receive) {
  for (size_t i = 0; i < LENGTH(breaches); i++)
    commit(self, &breaches[i]);
}
