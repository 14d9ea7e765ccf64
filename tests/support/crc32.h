/* The serialized ReduceOp's checksum, stated apart from the library's, so that tests can make
 * records that get past it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sets the last four of `size` bytes to the CRC-32 of the others. */
static inline void seal_with_crc32(uint8_t *bytes, size_t size) {
  uint32_t remainder = 0xffffffff;
  for (size_t bit = 0; bit < 8 * (size - 4); bit++) {
    uint32_t carry = (remainder ^ (uint32_t)bytes[bit / 8] >> bit % 8) & 1;
    remainder = remainder >> 1 ^ carry * 0xedb88320;
  }
  for (size_t i = 0; i < 4; i++)
    bytes[size - 4 + i] = (uint8_t)(~remainder >> 8 * i);
}
