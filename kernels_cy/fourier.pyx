"""The two-dimensional Fourier transform of real numbers, at any lengths, worked in float64."""

import numpy as np

from libc.math cimport M_PI, cos, sin

from onetui.kernels_cy.kernel cimport Call, Kernel, address


cdef struct Complex:
    double real, imag


cdef inline Complex multiply_add(Complex a, Complex b, Complex c) noexcept nogil:
    return Complex(
        a.real * b.real - a.imag * b.imag + c.real, a.real * b.imag + a.imag * b.real + c.imag
    )


cdef void transform(
    const Complex* x, size_t n, size_t step, const Complex* roots, Complex* y, Complex* spare
) noexcept nogil:
    """Transforms n elements that lie `step` apart, by splitting off n's smallest factor.

    `roots` are the n·step roots of unity.
    """
    cdef size_t radix = 2, part, i, j, k
    cdef Complex total
    if n == 1:
        y[0] = x[0]
        return
    while n % radix:
        radix += 1
    part = n // radix
    for j in range(radix):
        transform(x + j * step, part, step * radix, roots, y + j * part, spare)
    for k in range(part):
        for j in range(radix):
            spare[j] = y[k + j * part]
        for i in range(radix):
            total = spare[radix - 1]
            for j in range(radix - 1, 0, -1):  # Horner's rule
                total = multiply_add(total, roots[(k + i * part) * step], spare[j - 1])
            y[k + i * part] = total


cdef class RealFourier(Kernel):
    """Cuts or pads float32 [batch, rows, columns] to [height, width] and gives complex64."""

    cdef size_t batch, rows, columns, height, width, bins
    cdef const Complex* down
    cdef const Complex* across

    def __init__(self, batch, rows, columns, height, width):
        self.batch, self.rows, self.columns = batch, rows, columns
        self.height, self.width, self.bins = height, width, width // 2 + 1
        self.down, self.across = self.roots(height), self.roots(width)
        self.sizes = (4 * batch * rows * columns, 8 * batch * height * self.bins)
        self.scratch_size = sizeof(Complex) * (height * self.bins + 2 * max(height, width) + width)

    cdef const Complex* roots(self, size_t n) except NULL:
        table = np.empty(2 * n)
        cdef Complex* roots = <Complex*>address(table, table.nbytes)
        cdef size_t k
        for k in range(n):
            roots[k] = Complex(cos(2 * M_PI * k / n), -sin(2 * M_PI * k / n))
        return <const Complex*>self.keep(table)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const float* x = <const float*>call.data[0]
        cdef float* y = <float*>call.data[1]
        cdef Complex* halfway = <Complex*>call.scratch  # [bins, height]
        cdef Complex* row = halfway + self.bins * self.height
        cdef Complex* done = row + self.width
        cdef Complex* spare = done + max(self.height, self.width)
        cdef size_t _, i, j
        for _ in range(self.batch):
            for i in range(self.height):
                for j in range(self.width):
                    row[j] = Complex(0, 0)
                    if i < self.rows and j < self.columns:
                        row[j].real = x[i * self.columns + j]
                transform(row, self.width, 1, self.across, done, spare)
                for j in range(self.bins):
                    halfway[j * self.height + i] = done[j]
            for j in range(self.bins):
                transform(halfway + j * self.height, self.height, 1, self.down, done, spare)
                for i in range(self.height):
                    y[2 * (i * self.bins + j)] = done[i].real
                    y[2 * (i * self.bins + j) + 1] = done[i].imag
            x += self.rows * self.columns
            y += 2 * self.height * self.bins
        return 0
