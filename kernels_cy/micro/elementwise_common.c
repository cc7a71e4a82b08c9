// The plain loops that real models lean on, compiled again so that the compiler vectorizes them.
#include "elementwise_scalar.h"

// Bounding first leaves a conversion that every instruction set has.
#define TO_BYTE(X, T) \
  X(cast_f32_##T, T, f32, u8, u8, (i32)({ f32 below = a < MOST(T) ? a : MOST(T); MAX(below, LEAST(T)); }))
#define ORDERED(X, T)                            \
  COMPARISONS(X, T, a, b)                        \
  BINARY(X, maximum, T, a < b ? b : a) BINARY(X, minimum, T, a > b ? b : a)

#define ONE_OPERAND(X)                                                                      \
  CASTS_TO(X, f32) CASTS_TO(X, i32) TO_BYTE(X, i8) TO_BYTE(X, u8) FROM_FLOAT(X, f32, i32)   \
  FROM_LIBM(X, ceil, f32) FROM_LIBM(X, floor, f32) UNARY(X, round, f32, rintf(a))
#define TWO_OPERANDS(X) \
  RING_OPS(X, i32) ORDERED(X, i32) COMPARISONS(X, f32, a, b) \
  BINARY(X, bitwise_and, u8, a & b) BINARY(X, bitwise_or, u8, a | b) BINARY(X, bitwise_xor, u8, a ^ b)
#define THREE_OPERANDS(X) X(select_u32, u32, u8, u32, u32, a ? b : c)

// A loop for each likely way for the operands to move, and one for the rest.
#define MOVING(a, b, c, ...)                                                \
  if (row.moves[0] == a && row.moves[1] == b && row.moves[2] == c) {        \
    EACH_ELEMENT(a, b, c, __VA_ARGS__)                                      \
  } else
#define DEFINE(name, cases, ...)                                            \
  static int name##_row(const Row *given, const void *parameters) {         \
    const Row row = *given;                                                 \
    cases EACH_ELEMENT(row.moves[0], row.moves[1], row.moves[2], __VA_ARGS__) \
    return 0;                                                               \
  }
#define DEFINE_ONE(name, ...) DEFINE(name, MOVING(1, 0, 0, __VA_ARGS__), __VA_ARGS__)
#define DEFINE_TWO(name, ...)                                                    \
  DEFINE(name, MOVING(1, 1, 0, __VA_ARGS__) MOVING(1, 0, 0, __VA_ARGS__)         \
         MOVING(0, 1, 0, __VA_ARGS__), __VA_ARGS__)
#define DEFINE_THREE(name, ...)                                                  \
  DEFINE(name, MOVING(1, 1, 1, __VA_ARGS__) MOVING(1, 1, 0, __VA_ARGS__)         \
         MOVING(1, 0, 1, __VA_ARGS__), __VA_ARGS__)
ONE_OPERAND(DEFINE_ONE)
TWO_OPERANDS(DEFINE_TWO)
THREE_OPERANDS(DEFINE_THREE)

static const NamedLoop loops[] = {ONE_OPERAND(ENTRY) TWO_OPERANDS(ENTRY) THREE_OPERANDS(ENTRY){0}};
const LoopList FOR_THIS_ISA(common_loops) = {loops};
