// Instruction sets, and how a family of micro-kernels is chosen among them.
#pragma once
#include <stddef.h>
#include <stdint.h>

// An `isa` is an index into this list. Whatever runs one set runs those before it.
#if defined(NATIVE_ISA)  // a build for one machine leaves out the sets that it would never choose
#define EXPANDED_ISA(X, ...) X(__VA_ARGS__)
#define EACH_ISA(X, ...) X(portable, __VA_ARGS__) EXPANDED_ISA(X, NATIVE_ISA, __VA_ARGS__)
#elif defined(__x86_64__)
#define EACH_ISA(X, ...) X(portable, __VA_ARGS__) X(avx2, __VA_ARGS__) X(avx512, __VA_ARGS__)
#elif defined(__aarch64__)
#define EACH_ISA(X, ...) X(portable, __VA_ARGS__) X(neon, __VA_ARGS__)
#else
#define EACH_ISA(X, ...) X(portable, __VA_ARGS__)
#endif

// In a family's header: declares one table per instruction set and `name(isa)`, which picks one.
// In its source, `const Type FOR_THIS_ISA(name) = {...}` defines the table.
#define DECLARE_TABLE(isa, Type, name) extern const Type name##_##isa;
#define TABLE_ADDRESS(isa, name) &name##_##isa,
#define DISPATCH(Type, name)                                             \
  EACH_ISA(DECLARE_TABLE, Type, name)                                    \
  static inline const Type *name(int isa) {                              \
    static const Type *const tables[] = {EACH_ISA(TABLE_ADDRESS, name)}; \
    return tables[isa];                                                  \
  }

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define FOR_THIS_ISA(name) JOIN(name, ISA)
