/* Hints to the compiler, for the steps that every call takes. */
#pragma once

/* In its caller, such a step folds into what that one collective needs. */
#define ALWAYS_INLINE __attribute__((always_inline)) static inline

/* For a rarer or longer way, whose registers and stack its caller should not pay for. */
#define OUT_OF_LINE __attribute__((noinline)) static

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
