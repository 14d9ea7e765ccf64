/* Chooses among the instruction sets that the CPU kernels were compiled for. */
#include "kernels/cpu_kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <stdatomic.h>

/* Asked once, as the question takes a virtual machine many microseconds. */
static bool has_f16c(void) {
  static atomic_uint features;
  unsigned eax, ebx, ecx = features, edx;
  if (!ecx && __get_cpuid(1, &eax, &ebx, &ecx, &edx))
    features = ecx;
  return ecx & bit_F16C;
}
#endif

static const struct cpu_kernels *kernels_if_supported(enum isa isa) {
#ifdef __x86_64__
  bool avx2 = __builtin_cpu_supports("avx2") && has_f16c();
  if (isa == ISA_AVX2 && avx2)
    return &cpu_kernels_AVX2;
  if (isa == ISA_AVX512 && avx2 && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return &cpu_kernels_AVX512;
#endif
  return isa == ISA_BASELINE ? &cpu_kernels_BASELINE : NULL;
}

c10d_status cpu_kernels_choose(enum isa isa, const struct cpu_kernels **out) {
  *out = kernels_if_supported(isa);
  for (enum isa best = ISA_AVX512; isa == ISA_AUTO && !*out; best--)
    *out = kernels_if_supported(best);
  if (!*out)
    return FAIL(C10D_E_UNSUPPORTED, "C10D_ISA is %s, which this CPU lacks", isa_name(isa));
  return C10D_OK;
}

enum isa cpu_kernels_isa(const struct cpu_kernels *kernels) {
  return kernels->isa;
}
