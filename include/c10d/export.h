/* What the other headers need to serve both C and C++. */
#ifndef C10D_EXPORT_H
#define C10D_EXPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define C10D_API extern "C" __attribute__((visibility("default")))
#define C10D_STATIC_ASSERT(condition) static_assert(condition, "c10d's ABI needs " #condition)
#else
#define C10D_API __attribute__((visibility("default")))
#define C10D_STATIC_ASSERT(condition) _Static_assert(condition, "c10d's ABI needs " #condition)
#endif

/* Tells gcc that a pointer is only kept, so that wrapping memory that is still to be written draws
 * no warning. */
#if defined(__GNUC__) && __GNUC__ >= 11
#define C10D_NOT_READ(argument) __attribute__((access(none, argument)))
#else
#define C10D_NOT_READ(argument)
#endif

/* Layouts are fixed for 64-bit targets, and -fshort-enums would change them. */
C10D_STATIC_ASSERT(sizeof(void *) == 8);

#endif
