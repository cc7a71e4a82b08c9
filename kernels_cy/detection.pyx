"""Non-max suppression. Of boxes with equal scores, the earlier is picked first."""

import numpy as np

from libc.math cimport exp, expf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from onetui.kernels_cy.kernel cimport Call, Kernel
from onetui.kernels_cy.number cimport (
    NUMBER_TYPE, Number, NumberType, number_type, real_at, sort_key,
)
from onetui.kernels_cy.reducer cimport LARGEST, Reducer, configure, reduce_kernels


cdef extern from "heap.h" nogil:
    ctypedef struct Ranked:
        int64_t key, index
    void make_heap(Ranked*, size_t)
    void sink(Ranked*, size_t, size_t, Ranked)
    Ranked pop_best(Ranked*, size_t*)


cdef struct Box:
    float top, left, bottom, right


cdef inline Ranked ranked(float score, int64_t index) noexcept nogil:
    cdef Number number
    number.real = score
    return Ranked(sort_key(NUMBER_TYPE(c"f", 4), number), index)


cdef inline Box upright(Box box) noexcept nogil:
    return Box(
        min(box.top, box.bottom), min(box.left, box.right),
        max(box.top, box.bottom), max(box.left, box.right),
    )


cdef inline float overlap(Box a, Box b) noexcept nogil:
    """Intersection over union."""
    cdef float area_a = (a.bottom - a.top) * (a.right - a.left)
    cdef float area_b = (b.bottom - b.top) * (b.right - b.left)
    cdef float height = min(a.bottom, b.bottom) - max(a.top, b.top)
    cdef float width = min(a.right, b.right) - max(a.left, b.left)
    if area_a <= 0 or area_b <= 0 or height <= 0 or width <= 0:
        return 0
    return height * width / (area_a + area_b - height * width)


cdef class Suppression(Kernel):
    """Called with boxes, scores, the two thresholds and, if `soft`, sigma; then the results."""

    cdef ptrdiff_t count, limit
    cdef bint soft

    def __init__(self, count, limit, soft):
        self.count, self.limit, self.soft = count, limit, soft
        picks = (4, 4 * limit, 4 * limit) if soft else (4 * limit,)
        self.sizes = (16 * count, 4 * count, 4, 4, *picks, 4)
        self.scratch_size = count * (sizeof(Ranked) + 8)
        self.failure = "sigma must not be negative"

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const Box* boxes = <const Box*>call.data[0]
        cdef float most_overlap = (<float*>call.data[2])[0], least = (<float*>call.data[3])[0]
        cdef float sigma = (<float*>call.data[4])[0] if self.soft else 0
        if sigma < 0:
            return 1
        cdef int32_t* picks = <int32_t*>call.data[4 + self.soft]
        cdef Ranked* heap = <Ranked*>call.scratch
        cdef float* scores = <float*>(heap + self.count)
        cdef int32_t* compared = <int32_t*>(scores + self.count)  # with how many picks
        cdef size_t left = 0
        cdef ptrdiff_t i, j, picked = 0
        cdef float score, iou, decay = -0.5 / sigma if sigma > 0 else 0
        for i in range(self.count):
            scores[i], compared[i] = (<float*>call.data[1])[i], 0
            if scores[i] > least:
                heap[left] = ranked(scores[i], i)
                left += 1
        make_heap(heap, left)
        while left and picked < self.limit:
            i = heap[0].index
            score = scores[i]
            for j in range(picked - 1, compared[i] - 1, -1):
                iou = overlap(upright(boxes[i]), upright(boxes[picks[j]]))
                if iou >= most_overlap:
                    score = least
                elif sigma > 0:
                    score *= expf(decay * iou * iou)
                if not score > least:
                    break
            if score != scores[i] and score > least:
                scores[i], compared[i] = score, picked
                sink(heap, left, 0, ranked(score, i))
                continue
            pop_best(heap, &left)
            if score > least:
                picks[picked] = i
                picked += 1
        memset(picks + picked, 0, 4 * (self.limit - picked))
        for j in range(self.limit if self.soft else 0):
            (<float*>call.data[6])[j] = scores[picks[j]] if j < picked else 0
        (<int32_t*>call.data[5 + 2 * self.soft])[0] = picked
        return 0


cdef struct Reals:
    NumberType type
    float scale, zero


cdef inline float real(const Reals* reals, const char* data, size_t i) noexcept nogil:
    return (<float>real_at(reals.type, data, i) - reals.zero) * reals.scale


cdef class DetectionPostProcess(Kernel):
    """`operands` gives the dtype, scale and zero point of the encodings, scores and anchors.

    Only the boxes that come up for picking are decoded.
    """

    cdef Reals encodings, scores, anchors
    cdef Reducer largest
    cdef ptrdiff_t count, coordinates, columns, classes, limit, per_class, per_box, room
    cdef float least, most_overlap
    cdef float[4] divisors
    cdef bint regular

    def __init__(self, count, coordinates, columns, operands, options):
        self.count, self.coordinates, self.columns = count, coordinates, columns
        self.encodings, self.scores, self.anchors = [
            {"type": number_type(dtype), "scale": scale, "zero": zero}
            for dtype, scale, zero in operands
        ]
        configure(&self.largest, LARGEST, operands[1][0], False)
        self.classes, self.limit = options.num_classes, options.max_detections
        self.per_class = min(options.detections_per_class, self.limit)
        self.per_box, self.regular = options.max_classes_per_detection, options.use_regular_nms
        self.least, self.most_overlap = options.nms_score_threshold, options.nms_iou_threshold
        self.divisors = [options.y_scale, options.x_scale, options.h_scale, options.w_scale]
        slots = self.limit * self.per_box
        inputs = [
            count * width * np.dtype(operand[0]).itemsize
            for width, operand in zip((coordinates, columns, 4), operands)
        ]
        self.sizes = (*inputs, 16 * slots, 4 * slots, 4 * slots, 4)
        # Candidates, the boxes picked, and a second heap: of a box's classes, or of every pick.
        self.room = self.classes * (min(self.per_class, count) if self.regular else 1)
        self.scratch_size = (count + self.room) * sizeof(Ranked) + count * (sizeof(Box) + 8)

    cdef Box decoded(self, const Call* call, ptrdiff_t box) noexcept nogil:
        cdef double[4] step, anchor
        cdef int i
        for i in range(4):
            step[i] = real(&self.encodings, call.data[0], box * self.coordinates + i)
            step[i] /= self.divisors[i]
            anchor[i] = real(&self.anchors, call.data[2], 4 * box + i)
        cdef float y = step[0] * anchor[2] + anchor[0], x = step[1] * anchor[3] + anchor[1]
        cdef float down = 0.5 * exp(step[2]) * anchor[2], across = 0.5 * exp(step[3]) * anchor[3]
        return Box(y - down, x - across, y + down, x + across)

    cdef inline float score(self, const Call* call, ptrdiff_t box, ptrdiff_t kind) noexcept nogil:
        return real(&self.scores, call.data[1], (box + 1) * self.columns - self.classes + kind)

    cdef ptrdiff_t pick(
        self, const Call* call, const char* scores, size_t step, ptrdiff_t limit, int32_t* picks
    ) noexcept nogil:
        """Lists the best boxes that do not overlap, and returns how many there are."""
        cdef Ranked* heap = <Ranked*>call.scratch
        cdef Box* boxes = <Box*>(heap + self.count + self.room)
        cdef ptrdiff_t i, j, picked = 0
        cdef size_t left = 0
        cdef float score
        for i in range(self.count):
            score = real(&self.scores, scores, i * step)
            if score >= self.least:
                heap[left] = ranked(score, i)
                left += 1
        make_heap(heap, left)
        while left and picked < limit:
            picks[picked] = pop_best(heap, &left).index
            boxes[picked] = self.decoded(call, picks[picked])
            for j in range(picked):
                if overlap(boxes[j], boxes[picked]) > self.most_overlap:
                    break
            else:
                picked += 1
        return picked

    cdef void report(
        self, const Call* call, ptrdiff_t slot, ptrdiff_t box, ptrdiff_t kind
    ) noexcept nogil:
        (<Box*>call.data[3])[slot] = self.decoded(call, box)
        (<float*>call.data[4])[slot] = kind
        (<float*>call.data[5])[slot] = self.score(call, box, kind)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef Ranked* heap = <Ranked*>call.scratch + self.count
        cdef int32_t* picks = <int32_t*>(<Box*>(heap + self.room) + self.count)
        cdef const char* scores = call.data[1] + (self.columns - self.classes) * self.largest.size
        cdef size_t slots = self.limit * self.per_box
        memset(call.data[3], 0, 16 * slots)
        memset(call.data[4], 0, 4 * slots)
        memset(call.data[5], 0, 4 * slots)
        if self.regular:
            (<float*>call.data[6])[0] = self.class_by_class(call, scores, heap, picks)
        else:
            (<float*>call.data[6])[0] = self.by_best_class(call, scores, heap, picks)
        return 0

    cdef ptrdiff_t class_by_class(
        self, const Call* call, const char* scores, Ranked* heap, int32_t* picks
    ) noexcept nogil:
        cdef ptrdiff_t kind, i, index, found
        cdef size_t left = 0
        for kind in range(self.classes):
            for i in range(self.pick(call, scores, self.columns, self.per_class, picks)):
                heap[left] = ranked(self.score(call, picks[i], kind), kind * self.count + picks[i])
                left += 1
            scores += self.largest.size
        make_heap(heap, left)
        found = min(<ptrdiff_t>left, self.limit)
        for i in range(found):
            index = pop_best(heap, &left).index
            self.report(call, i, index % self.count, index // self.count)
        return found

    cdef ptrdiff_t by_best_class(
        self, const Call* call, const char* scores, Ranked* heap, int32_t* picks
    ) noexcept nogil:
        cdef char* peaks = <char*>(picks + self.count)
        reduce_kernels(self.isa).runs(
            &self.largest, scores, self.count, self.classes, self.columns, peaks
        )
        cdef ptrdiff_t i, j, found = self.pick(call, peaks, 1, self.limit, picks)
        cdef size_t left
        for i in range(found):
            for j in range(self.classes):
                heap[j] = ranked(self.score(call, picks[i], j), j)
            left = self.classes
            make_heap(heap, left)
            for j in range(min(self.per_box, self.classes)):
                self.report(call, i * self.per_box + j, picks[i], pop_best(heap, &left).index)
        return found
