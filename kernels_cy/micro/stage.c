#include "stage.h"

#include <string.h>

static void floats(char *target, const char *source, size_t count, int flip, int zero) {
  memcpy(target, source, 4 * count);
}

#define WIDEN(name, Type, centred)                                                             \
  static void name(char *restrict target, const char *restrict source, size_t count, int flip, \
                   int zero) {                                                                 \
    for (size_t i = 0; i < count; i++)                                                         \
      ((Type *)target)[i] = (uint8_t)(source[i] ^ flip) - (centred ? zero : 0);                \
  }
WIDEN(to_uint8, uint8_t, 0)
WIDEN(to_int16, int16_t, 1)
WIDEN(to_int32, int32_t, 1)

const StageKernels FOR_THIS_ISA(stage_kernels) = {floats, to_uint8, to_int16, to_int32};
