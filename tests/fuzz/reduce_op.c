/* Both ReduceOp parsers: neither may crash, and what either accepts must survive a round trip. */
#include "../support/crc32.h"

#include <c10d/c10d.h>

#include <stdlib.h>
#include <string.h>

static void require(bool condition) {
  if (!condition)
    abort();
}

static void check_outcome(c10d_status status, const c10d_reduce_op *op) {
  if (status != C10D_OK) {
    require(status == C10D_E_FORMAT);
    return;
  }
  char text[C10D_REDUCE_OP_MAX_TEXT], bytes[C10D_REDUCE_OP_MAX_BYTES];
  c10d_reduce_op again;
  size_t size;
  require(c10d_reduce_op_format(*op, text, sizeof text) == C10D_OK);
  require(c10d_reduce_op_parse(text, &again) == C10D_OK && c10d_reduce_op_equal(*op, again));
  require(c10d_reduce_op_hash(*op) == c10d_reduce_op_hash(again));
  require(c10d_reduce_op_serialize(*op, bytes, sizeof bytes, &size) == C10D_OK);
  require(c10d_reduce_op_deserialize(bytes, size, NULL, &again) == C10D_OK);
  require(c10d_reduce_op_equal(*op, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  c10d_reduce_op op;
  check_outcome(c10d_reduce_op_deserialize(data, size, NULL, &op), &op);

  uint8_t *copy = calloc(size + 1, 1);
  require(copy);
  memcpy(copy, data, size);
  check_outcome(c10d_reduce_op_parse((const char *)copy, &op), &op);
  if (size >= 4) { /* a fuzzer would rarely guess the checksum */
    seal_with_crc32(copy, size);
    check_outcome(c10d_reduce_op_deserialize(copy, size, NULL, &op), &op);
  }
  free(copy);
  return 0;
}
