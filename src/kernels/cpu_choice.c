/* Chooses among the instruction sets that the CPU kernels were compiled for. */
#include "kernels/cpu_kernels.h"
#include "kernels/cpu_list_kernels.h"

#include <stdatomic.h>

struct instruction_set {
  const struct cpu_kernels *folds; /* NULL if this build lacks the set */
  const struct cpu_list_kernels *lists;
};

#define KERNELS(ISA)                                                                               \
  { &cpu_kernels_##ISA, &cpu_list_kernels_##ISA }

#ifdef __x86_64__
#include <cpuid.h>

static const struct instruction_set sets[ISA_LIMIT] = {
    [ISA_BASELINE] = KERNELS(BASELINE),
    [ISA_AVX2] = KERNELS(AVX2),
#ifndef WITHOUT_AVX512
    [ISA_AVX512] = KERNELS(AVX512),
#endif
};

/* Asked once, as the question takes a virtual machine many microseconds. */
static bool has_f16c(void) {
  static atomic_uint features;
  unsigned eax, ebx, ecx = features, edx;
  if (!ecx && __get_cpuid(1, &eax, &ebx, &ecx, &edx))
    features = ecx;
  return ecx & bit_F16C;
}

static bool cpu_has(enum isa isa) {
  switch (isa) {
  case ISA_AVX2: return __builtin_cpu_supports("avx2") && has_f16c();
  case ISA_AVX512:
    return cpu_has(ISA_AVX2) && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  default: return isa == ISA_BASELINE;
  }
}

#else

/* NEON is part of aarch64's baseline. */
static const struct instruction_set sets[ISA_LIMIT] = {
    [ISA_BASELINE] = KERNELS(NEON), [ISA_NEON] = KERNELS(NEON)};

static bool cpu_has(enum isa isa) {
  return sets[isa].folds;
}

#endif

static enum isa best_isa(void) {
  enum isa isa = ISA_LIMIT - 1;
  while (!sets[isa].folds || !cpu_has(isa))
    isa--;
  return isa;
}

c10d_status cpu_kernels_choose(enum isa isa, const struct cpu_kernels **out) {
  if (isa == ISA_AUTO)
    isa = best_isa();
  else if (!cpu_has(isa))
    return FAIL(C10D_E_UNSUPPORTED, "C10D_ISA is %s, which this CPU lacks", isa_name(isa));
  else if (!sets[isa].folds)
    return FAIL(C10D_E_UNSUPPORTED, "C10D_ISA is %s, which a sanitized build lacks", isa_name(isa));
  *out = sets[isa].folds;
  return C10D_OK;
}

enum isa cpu_kernels_isa(const struct cpu_kernels *kernels) {
  return kernels->isa;
}

/* Once, as reading the environment takes longer than a small list does. */
c10d_status cpu_list_kernels_choose(const struct cpu_list_kernels **out) {
  static _Atomic(const struct cpu_list_kernels *) chosen;
  *out = chosen;
  if (*out)
    return C10D_OK;
  enum isa isa;
  const struct cpu_kernels *folds;
  TRY(settings_read_isa(&isa));
  TRY(cpu_kernels_choose(isa, &folds));
  chosen = *out = sets[folds->isa].lists;
  return C10D_OK;
}
