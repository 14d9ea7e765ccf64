/* For a build without UCX's headers. */
#include "transport/link.h"
#include "transport/ucx.h"

static c10d_status refuse(void) {
  return FAIL(C10D_E_UNSUPPORTED, "this c10d was built without UCX");
}

c10d_status ucx_describe(char *text, size_t capacity) { // NOLINT(readability-non-const-parameter)
  (void)text, (void)capacity;
  return refuse();
}

c10d_status ucx_open(const struct mesh *mesh, struct ucx **out, struct span *address) {
  (void)mesh, (void)out, (void)address;
  return refuse();
}

// NOLINTNEXTLINE(readability-non-const-parameter)
c10d_status ucx_connect(struct ucx *self, char *addresses, size_t stride, int peer,
                        int64_t deadline) {
  (void)self, (void)addresses, (void)stride, (void)peer, (void)deadline;
  return refuse();
}

void ucx_flush(struct ucx *self, int64_t deadline) {
  (void)self, (void)deadline;
}

void ucx_close(struct ucx *self) {
  (void)self;
}

c10d_status link_ucx_create(const struct mesh *mesh, int peer, enum purpose purpose, enum side side,
                            struct link **out) {
  (void)mesh, (void)peer, (void)purpose, (void)side, (void)out;
  return refuse();
}
