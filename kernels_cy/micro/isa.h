// Instruction sets, and how a family of micro-kernels is chosen among them.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512 };

// In a family's header: declares one table per instruction set and `name(isa)`, which picks one.
// In its source, `const Type FOR_THIS_ISA(name) = {...}` defines the table.
#if defined(__x86_64__)
#define DISPATCH(Type, name)                                                                  \
  extern const Type name##_portable, name##_avx2, name##_avx512;                              \
  static inline const Type *name(int isa) {                                                   \
    return isa == ISA_AVX512 ? &name##_avx512 : isa == ISA_AVX2 ? &name##_avx2 : &name##_portable; \
  }
#else
#define DISPATCH(Type, name)         \
  extern const Type name##_portable; \
  static inline const Type *name(int isa) { return &name##_portable; }
#endif

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define FOR_THIS_ISA(name) JOIN(name, ISA)

static inline int isa_supported(int isa) {
#if defined(__x86_64__)
  int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (isa == ISA_AVX2) return avx2;
  if (isa == ISA_AVX512)
    return avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni");
#endif
  return isa == ISA_PORTABLE;
}
