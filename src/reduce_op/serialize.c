/* Ops apart from their tensors: copies, and the serialized form of docs/reduce-ops.md. */
#include "reduce_op/user_op.h"

#include <endian.h>
#include <string.h>

/* A user's op has a form of its own. The others keep theirs, which every release can read. */
enum { FORMAT_VERSION = 1, NAMED_FORMAT_VERSION = 2 };

/* The serialized bytes. Integers are little-endian. */
struct __attribute__((packed)) record {
  char magic[4];
  uint8_t version, kind, factor_kind, factor_dtype;
  uint64_t value;
  uint32_t checksum; /* of all that is before it */
};

struct __attribute__((packed)) named_record {
  char magic[4];
  uint8_t version, kind, unused[2];
  char name[C10D_USER_OP_MAX_NAME + 1]; /* and then zeros */
  uint32_t checksum;
};
_Static_assert(sizeof(struct named_record) <= C10D_REDUCE_OP_MAX_BYTES, "the header promises this");

static const char magic[4] = {'C', '1', '0', 'R'};

/* CRC-32, as in zlib and PNG. */
static uint32_t checksum(const void *bytes, size_t size) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < size; i++) {
    crc ^= ((const uint8_t *)bytes)[i];
    for (int bit = 0; bit < 8; bit++)
      crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

static c10d_status record_op(c10d_reduce_op op, struct record *out) {
  const struct reduce_op *inside = reduce_op_inside(&op);
  TRY(reduce_op_check_value(inside));
  *out = (struct record){.version = FORMAT_VERSION,
                         .kind = (uint8_t)inside->kind,
                         .factor_kind = (uint8_t)inside->factor.kind};
  memcpy(out->magic, magic, sizeof magic);
  uint64_t value = inside->factor.bits;
  if (inside->factor.kind == C10D_FACTOR_TENSOR) {
    c10d_tensor tensor = inside->factor.tensor;
    value = 0;
    TRY(tensor_copy(c10d_tensor_wrap(&value, 1, tensor.dtype, C10D_CPU), tensor));
    out->factor_dtype = (uint8_t)tensor.dtype;
  }
  out->value = htole64(value);
  out->checksum = htole32(checksum(out, offsetof(struct record, checksum)));
  return C10D_OK;
}

/* The op as recorded. A tensor factor borrows `element`. */
static c10d_status read_record(const struct record *record, uint64_t *element,
                               c10d_reduce_op *out) {
  *element = le64toh(record->value);
  c10d_factor factor = {{record->factor_kind, *element}};
  bool stray_bits = record->factor_dtype != 0;
  if (record->factor_kind == C10D_FACTOR_TENSOR) {
    size_t size = c10d_dtype_size(record->factor_dtype);
    stray_bits = size < sizeof *element && *element >> 8 * size;
    factor = c10d_factor_tensor(c10d_tensor_wrap(element, 1, record->factor_dtype, C10D_CPU));
  }
  *out = c10d_reduce_op_of(record->kind, factor);
  if (stray_bits || record->kind == C10D_OP_USER || !c10d_reduce_op_valid(out))
    return FAIL(C10D_E_FORMAT, "the bytes hold no valid op (kind %d, factor kind %d, dtype %d)",
                record->kind, record->factor_kind, record->factor_dtype);
  return C10D_OK;
}

static c10d_status store_factor(c10d_tensor element, const c10d_tensor *storage, c10d_factor *out) {
  if (!storage) {
    *out = factor_of_element(element.data, element.dtype);
    return C10D_OK;
  }
  if (storage->count != 1 || storage->dtype != element.dtype)
    return FAIL(C10D_E_TYPE, "`storage` must be one element of %s, but is %zu of %s",
                c10d_dtype_name(element.dtype), storage->count, c10d_dtype_name(storage->dtype));
  *out = c10d_factor_tensor(*storage);
  return error_within("`storage`", tensor_copy(*storage, element));
}

static c10d_status restore_op(const struct record *record, const c10d_tensor *storage,
                              c10d_reduce_op *out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  uint64_t element;
  c10d_reduce_op op;
  TRY(read_record(record, &element, &op));
  if (record->factor_kind == C10D_FACTOR_TENSOR) {
    c10d_factor factor;
    TRY(store_factor(reduce_op_inside(&op)->factor.tensor, storage, &factor));
    op = c10d_reduce_op_of(record->kind, factor);
  }
  *out = op;
  return C10D_OK;
}

union any_record {
  struct record plain;
  struct named_record named;
};

static struct named_record record_name(const struct user_op *user) {
  struct named_record record = {.version = NAMED_FORMAT_VERSION, .kind = C10D_OP_USER};
  memcpy(record.magic, magic, sizeof magic);
  memcpy(record.name, user->name, sizeof record.name);
  record.checksum = htole32(checksum(&record, offsetof(struct named_record, checksum)));
  return record;
}

static c10d_status restore_name(const struct named_record *record, c10d_reduce_op *out) {
  c10d_reduce_op op;
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  TRY(user_op_find((struct span){record->name, strnlen(record->name, sizeof record->name)}, &op));
  struct named_record genuine = record_name(user_op_of(reduce_op_inside(&op)));
  if (memcmp(record, &genuine, sizeof genuine) != 0)
    return FAIL(C10D_E_FORMAT, "the bytes hold no valid op (kind %d)", record->kind);
  *out = op;
  return C10D_OK;
}

static size_t size_of_version(int version) {
  return version == FORMAT_VERSION ? sizeof(struct record) : sizeof(struct named_record);
}

static c10d_status decode(const void *bytes, size_t size, union any_record *out) {
  if (!bytes && size > 0)
    return FAIL(C10D_E_ARGUMENT, "`bytes` is NULL");
  if (size <= sizeof magic || memcmp(bytes, magic, sizeof magic) != 0)
    return FAIL(C10D_E_FORMAT, "these %zu bytes are not a serialized ReduceOp", size);
  int version = ((const uint8_t *)bytes)[offsetof(struct record, version)];
  if (version != FORMAT_VERSION && version != NAMED_FORMAT_VERSION)
    return FAIL(C10D_E_FORMAT,
                "the bytes are damaged, or from a later release: their format is version %d, and "
                "this library reads versions up to %d",
                version, NAMED_FORMAT_VERSION);
  if (size != size_of_version(version))
    return FAIL(C10D_E_FORMAT, "a serialized ReduceOp has %zu bytes, but this has %zu",
                size_of_version(version), size);
  uint32_t stored;
  memcpy(out, bytes, size);
  memcpy(&stored, (const char *)bytes + size - sizeof stored, sizeof stored);
  if (le32toh(stored) != checksum(out, size - sizeof stored))
    return FAIL(C10D_E_FORMAT, "the bytes are damaged: their checksum is wrong");
  return C10D_OK;
}

c10d_status c10d_reduce_op_copy(c10d_reduce_op op, const c10d_tensor *storage,
                                c10d_reduce_op *out) {
  struct record record;
  if (out && user_op_of(reduce_op_inside(&op))) {
    *out = op;
    return C10D_OK;
  }
  TRY(error_within(__func__, record_op(op, &record)));
  return error_within(__func__, restore_op(&record, storage, out));
}

c10d_status c10d_reduce_op_serialize(c10d_reduce_op op, void *bytes, size_t capacity,
                                     size_t *size) {
  const struct user_op *user = user_op_of(reduce_op_inside(&op));
  union any_record record;
  if (!size)
    return FAIL(C10D_E_ARGUMENT, "%s: `size` is NULL", __func__);
  if (user)
    record.named = record_name(user);
  else
    TRY(error_within(__func__, record_op(op, &record.plain)));
  *size = size_of_version(record.plain.version);
  if (!bytes || capacity < *size)
    return FAIL(C10D_E_ARGUMENT, "%s: the op needs %zu bytes, but there is room for %zu", __func__,
                *size, bytes ? capacity : 0);
  memcpy(bytes, &record, *size);
  return C10D_OK;
}

c10d_status c10d_reduce_op_deserialize(const void *bytes, size_t size, const c10d_tensor *storage,
                                       c10d_reduce_op *out) {
  union any_record record;
  TRY(error_within(__func__, decode(bytes, size, &record)));
  return error_within(__func__, record.plain.version == FORMAT_VERSION
                                    ? restore_op(&record.plain, storage, out)
                                    : restore_name(&record.named, out));
}
