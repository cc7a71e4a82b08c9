#include "stage.h"

#include "simd.h"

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
WIDEN(to_float, float, 1)

static void shorts(char *target, const char *source, size_t count, int flip, int zero) {
  memcpy(target, source, 2 * count);
}

static void shorts_to_int32(char *restrict target, const char *restrict source, size_t count,
                            int flip, int zero) {
  for (size_t i = 0; i < count; i++) {
    int16_t element;
    memcpy(&element, source + 2 * i, 2);
    ((int32_t *)target)[i] = element;
  }
}

// Four vectors of lanes, from a vector of bytes in each row.
INLINE void stack_block(char *restrict lanes, const char *const rows[4], size_t at, int flip) {
#if LANES == 16
  // Unpacking works within each 16 bytes. The order that undoes it is its own inverse.
  __m512i r[4];
  UNROLL for (int i = 0; i < 4; i++) r[i] = (__m512i)in_order((__m512i)load_i32(rows[i] + at));
  const __m512i first[2] = {_mm512_unpacklo_epi8(r[0], r[1]), _mm512_unpackhi_epi8(r[0], r[1])};
  const __m512i second[2] = {_mm512_unpacklo_epi8(r[2], r[3]), _mm512_unpackhi_epi8(r[2], r[3])};
  UNROLL for (int i = 0; i < 4; i++) {
    const __m512i quads = i % 2 ? _mm512_unpackhi_epi16(first[i / 2], second[i / 2])
                                : _mm512_unpacklo_epi16(first[i / 2], second[i / 2]);
    store_32(lanes + 4 * (at + i * LANES), (vi32)quads ^ flip * 0x1010101, LANES);
  }
#else
  for (size_t k = at; k < at + 4 * LANES; k++)
    UNROLL for (int i = 0; i < 4; i++) lanes[4 * k + i] = rows[i][k] ^ flip;
#endif
}

static void stack(char *restrict lanes, const char *const sources[4], size_t count, int flip) {
  const char *const rows[4] = {sources[0], sources[1], sources[2], sources[3]};
  if (count < 4 * LANES) {
    for (size_t k = 0; k < 4 * count; k++) lanes[k] = rows[k % 4][k / 4] ^ flip;
    return;
  }
  for (size_t at = 0; at < count; at += 4 * LANES)
    stack_block(lanes, rows, MIN(at, count - 4 * LANES), flip);
}

static void repeat(char *lanes, size_t count, size_t times) {
  while (count--) {
    const vi32 copies = splat_at(lanes + 4 * count);
    for (size_t i = 0; i < times; i += LANES)
      store_32(lanes + 4 * (count * times + i), copies, times - i);
  }
}

// Writes four lanes of four rows as four lanes of four columns.
INLINE void transpose_4x4(char *target, size_t target_line, const char *source, size_t line) {
  typedef int32_t four __attribute__((vector_size(16)));
  four r[4];
  UNROLL for (int i = 0; i < 4; i++) memcpy(&r[i], source + i * line, 16);
  UNROLL for (int i = 0; i < 4; i++) {
    four column = {r[0][i], r[1][i], r[2][i], r[3][i]};
    memcpy(target + i * target_line, &column, 16);
  }
}

static void pack_transposed(char *target, const char *source, size_t line, size_t count,
                            size_t width) {
  size_t column = 0;
  const size_t whole = line / 16 * 16;
  for (; column + 4 <= count; column += 4)
    for (size_t at = 0; at < whole; at += 16)
      transpose_4x4(target + at * width + 4 * column, 4 * width, source + column * line + at, line);
  for (size_t c = 0; c < count; c++)
    for (size_t at = c < column ? whole : 0; at < line; at += 2)
      memcpy(target + at / 4 * 4 * width + 4 * c + at % 4, source + c * line + at, 2);
}

static void pack_straight(const Packing *p, char *restrict target, const char *restrict source,
                          size_t count, size_t width) {
  for (size_t k = 0; k < p->depth; k++, source += p->columns * p->element_size) {
    if (p->element_size == 2) {
      for (size_t c = 0; c < count; c++)
        memcpy(target + 4 * (k / 2 * width + c) + k % 2 * 2, source + 2 * c, 2);
    } else if (count % LANES) {
      memcpy(target + 4 * k * width, source, 4 * count);
    } else {
      for (size_t c = 0; c < count; c += LANES)
        store_32(target + 4 * (k * width + c), load_i32(source + 4 * c), LANES);
    }
  }
}

static void pack(const Packing *p, char *target, const char *source) {
  const size_t line = p->depth * p->element_size, lines = (line + 3) / 4;
  for (size_t first = 0; first < p->columns; first += p->width) {
    const size_t count = MIN(p->width, p->columns - first);
    const size_t width = (count + p->lanes - 1) / p->lanes * p->lanes;
    if (count != width || line % 4) memset(target, 0, 4 * lines * width);
    if (p->transposed) pack_transposed(target, source + first * line, line, count, width);
    else pack_straight(p, target, source + first * p->element_size, count, width);
    target += 4 * lines * width;
  }
}

const StageKernels FOR_THIS_ISA(stage_kernels) = {
    floats, to_uint8, to_int16, to_int32, to_float, shorts, shorts_to_int32, stack, repeat, pack};
