// Which of isa.h's instruction sets this processor and its operating system can run.
#pragma once
#include "isa.h"

#define ISA_NAME(isa, ...) #isa " "
#define ISA_NAMES EACH_ISA(ISA_NAME, )

#if defined(__x86_64__)
#include <cpuid.h>

// Every flag that meson.build gives a set is tested here. The built-in also asks whether the system
// saves the wide registers; older Clang lacks its name for F16C.
static int best_of_all(void) {
  unsigned a, b, c, d;
  const int f16c = __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
  if (!(f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))) return 0;
#ifdef EMULATE_AVX512
  return 2;
#else
  return 1 + (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
              __builtin_cpu_supports("avx512vnni"));
#endif
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

// Dot products came with Armv8.2, so a processor that has them has the rest of it.
static int best_of_all(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

static int best_of_all(void) {
  int found = 0;
  size_t size = sizeof found;
  return !sysctlbyname("hw.optional.arm.FEAT_DotProd", &found, &size, NULL, 0) && found;
}

#else
static int best_of_all(void) { return 0; }
#endif

// Returns an index into EACH_ISA.
static int best_isa(void) {
#ifdef NATIVE_ISA
  return best_of_all() >= NATIVE_RANK;
#else
  return best_of_all();
#endif
}
