/* A TCP store's server, on whatever a client may send. The file store replays through the same
 * table. */
#include "rendezvous/store/session.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct table table = {0};
  struct session session = {.validated = size % 2};
  struct secret secret = {0};
  bool is_open = true;
  for (size_t done = 0, piece; done < size && is_open; done += piece) { /* in pieces, as TCP may */
    piece = min_size(size - done, 1 + data[0]);
    buffer_append(&session.input, data + done, piece);
    is_open = session_advance(&session, &table, &secret);
    session.output.size = 0;
  }
  session_free(&session);
  table_free(&table);
  return 0;
}
