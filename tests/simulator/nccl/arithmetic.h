/* NCCL's element arithmetic, which shares no code with c10d's. Every step rounds to the element
 * type, integers wrap, and MIN and MAX drop NaNs. An element is the low bytes of a uint64_t. */
#pragma once

#include <nccl.h>
#include <stdbool.h>
#include <stdint.h>

size_t type_size(ncclDataType_t type);
bool type_is_float(ncclDataType_t type);
bool type_is_float8(ncclDataType_t type);

/* The element of a float type that is nearest to `value`. */
uint64_t encode_float(ncclDataType_t type, double value);

/* to[i] = to[i] op from[i] */
void combine_elements(ncclDataType_t type, ncclRedOp_t op, void *to, const void *from,
                      size_t count);

/* to[i] = from[i] * factor */
void multiply_elements(ncclDataType_t type, void *to, const void *from, uint64_t factor,
                       size_t count);

/* Integers only; truncates toward zero. */
void divide_elements(ncclDataType_t type, void *data, int divisor, size_t count);
