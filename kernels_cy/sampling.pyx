"""Random numbers from Philox 4x32-10 (Salmon et al., 2011), drawn as TensorFlow draws them.

The first operand of each kernel is one uint64: how many blocks of four words were used before.
"""

from libc.float cimport FLT_MAX
from libc.math cimport M_PI, cosf, exp, isfinite, logf, sinf, sqrtf
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from *:
    """
    #include <stdint.h>
    static void philox(uint64_t seed, uint64_t stream, uint64_t block, uint32_t *out) {
      uint32_t a = block, b = block >> 32, c = stream, d = stream >> 32;
      uint32_t key0 = seed, key1 = seed >> 32;
      for (int round = 0; round < 10; round++, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
        const uint64_t first = (uint64_t)a * 0xD2511F53, second = (uint64_t)c * 0xCD9E8D57;
        a = (second >> 32) ^ b ^ key0, b = second;
        c = (first >> 32) ^ d ^ key1, d = first;
      }
      out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    """
    void philox(uint64_t seed, uint64_t stream, uint64_t block, uint32_t* out) nogil


cdef class Sampler(Kernel):
    cdef uint64_t seed, stream
    cdef readonly uint64_t blocks  # how far one run moves the sequence on

    def __init__(self, seeds, blocks):
        self.seed, self.stream = [seed % 2**64 for seed in seeds]
        self.blocks = blocks


cdef class Noise(Sampler):
    """`count` floats: uniform on [0, 1), or normal by the Box-Muller transform."""

    cdef size_t count
    cdef bint normal

    def __init__(self, seeds, count, normal):
        super().__init__(seeds, (count + 3) // 4)
        self.count, self.normal = count, normal
        self.sizes = 8, 4 * count

    cdef int run(self, const Call* call) noexcept nogil:
        cdef uint64_t block, first = (<uint64_t*>call.data[0])[0]
        cdef uint32_t[4] words
        cdef float[4] values
        cdef float radius, angle
        cdef int i
        for block in range(self.blocks):
            philox(self.seed, self.stream, first + block, words)
            for i in range(4):
                values[i] = <float>(words[i] & 0x7FFFFFU) / <float>0x800000
            if self.normal:
                for i in range(0, 4, 2):
                    radius = sqrtf(-2 * logf(max(values[i], <float>1e-7)))
                    angle = <float>(2 * M_PI * values[i + 1])
                    values[i], values[i + 1] = radius * sinf(angle), radius * cosf(angle)
            memcpy(call.data[1] + 16 * block, values, 4 * min(4, self.count - 4 * block))
        return 0


cdef class Multinomial(Sampler):
    """From [batch, classes] float32 logits, [batch, samples] int64 classes."""

    cdef size_t batch, classes, samples

    def __init__(self, seeds, batch, classes, samples):
        super().__init__(seeds, batch * ((samples + 3) // 4 * 4) * 512)
        self.batch, self.classes, self.samples = batch, classes, samples
        self.sizes = 8, 4 * batch * classes, 8 * batch * samples
        self.scratch_size = 8 * classes
        self.failure = "a row has no finite logit"

    cdef double accumulate(self, const float* logits, double* sums) noexcept nogil:
        cdef double total = 0, most = -FLT_MAX
        cdef size_t i
        for i in range(self.classes):
            if isfinite(logits[i]) and logits[i] > most:
                most = logits[i]
        for i in range(self.classes):
            if isfinite(logits[i]):
                total += exp(logits[i] - most)
            sums[i] = total
        return total

    cdef int run(self, const Call* call) noexcept nogil:
        cdef uint64_t bits, first = (<uint64_t*>call.data[0])[0]
        cdef double* sums = <double*>call.scratch
        cdef double total, wanted
        cdef uint32_t[4] words
        cdef size_t row, draw, low, high, middle
        for row in range(self.batch):
            total = self.accumulate(<float*>call.data[1] + row * self.classes, sums)
            if total == 0:
                return 1
            for draw in range(row * self.samples, (row + 1) * self.samples):
                philox(self.seed, self.stream, first + draw // 2, words)
                bits = <uint64_t>(words[draw % 2 * 2] & 0xFFFFFU) << 32 | words[draw % 2 * 2 + 1]
                wanted = total * (bits / 4503599627370496.0)  # 2⁵²
                low, high = 0, self.classes - 1
                while low < high:
                    middle = (low + high) // 2
                    if sums[middle] > wanted:
                        high = middle
                    else:
                        low = middle + 1
                (<int64_t*>call.data[2])[draw] = low
        return 0
