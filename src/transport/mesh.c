#include "transport/mesh.h"

#include "base/descriptor.h"

#include <stdlib.h>

c10d_status mesh_open(struct mesh *mesh, const struct reach *reach,
                      const struct settings *settings) {
  struct port closed = {.watch.fd = -1};
  *mesh = (struct mesh){.doorbell = -1, .message_doorbell = -1, .tcp = closed, .local = closed};
  TRY(card_describe_process(&mesh->own));
  TRY(doorbell_open(&mesh->doorbell));
  TRY(doorbell_open(&mesh->message_doorbell));
  mesh->own.transport = (uint8_t)settings->transport;
  mesh->own.encrypts = settings->secret.encrypts;
  mesh->own.has_rdma = host_has_rdma_device();
  mesh->secret = settings->secret;
  return reach ? mesh_listen(mesh, reach) : C10D_OK;
}

c10d_status mesh_set_cards(struct mesh *mesh, int rank, int size, struct card *cards) {
  mesh->rank = rank;
  mesh->size = size;
  mesh->cards = cards;
  for (int peer = 0; peer < size; peer++) {
    bool same_host = cards[peer].host == mesh->own.host;
    mesh->local_rank += same_host && peer < rank;
    mesh->local_size += same_host;
  }
  mesh->contacts = calloc((size_t)size, sizeof *mesh->contacts);
  mesh->stamps = calloc((size_t)size, sizeof *mesh->stamps);
  return mesh->contacts && mesh->stamps ? C10D_OK : FAIL_MEMORY("a group");
}

void mesh_close(struct mesh *mesh) {
  mesh_stop_accepting(mesh);
  if (mesh->serviced)
    service_release();
  descriptor_close(&mesh->doorbell);
  descriptor_close(&mesh->message_doorbell);
  free(mesh->cards);
  free(mesh->contacts);
  free(mesh->stamps);
}

bool mesh_is_near(const struct mesh *mesh, int peer) {
  const struct card *card = &mesh->cards[peer];
  return card->host == mesh->own.host && card->local.family == AF_UNIX &&
         mesh->own.local.family == AF_UNIX;
}
