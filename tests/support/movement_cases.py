"""One-op models that move data, each built from a seed, and the dtypes that LiteRT runs them on."""

import numpy as np

from onetui.ir import Builder, DType, Quantization, TensorType, constant


class Case:
    def __init__(self, seed, dtype, smallest=1):
        self.rng, self.b, self.dtype = np.random.default_rng(seed), Builder(), dtype
        self.smallest, self.inputs = smallest, {}
        narrow = dtype in (DType.I8, DType.U8)
        self.quant = Quantization(0.1, self.int(1, 100)) if narrow else None

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def dims(self, least=1, most=4):
        return self.ints(self.smallest, 6, self.int(least, most))

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def given(self, array, quant=None):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return self.b.input(TensorType(DType.of(array), array.shape, quant), name)

    def x(self, dims, quant=None):
        numbers = np.asarray(self.rng.integers(0, 120, dims))
        if self.dtype is DType.STRING:
            words = [b"%d" % number for number in numbers.flat]
            # LiteRT's Python binding garbles a scalar string input.
            return (self.given if dims else constant)(np.array(words, object).reshape(dims))
        numbers = numbers % 2 if self.dtype is DType.BOOL else numbers
        return self.given(np.asarray(numbers, self.dtype.numpy), quant or self.quant)

    def indices(self, limits, dims):
        dtype = self.rng.choice(["i4", "i8"])
        return self.given(np.asarray(self.rng.integers(0, limits, dims), dtype))


def transpose(c):
    dims = c.dims(1, 5)
    dims[c.axis(len(dims))] *= c.int(1, 15)
    return c.b.transpose(c.x(dims), c.rng.permutation(len(dims)).tolist())


def squeeze(c):
    dims = [size % 3 or 1 for size in c.dims()]
    return c.b.squeeze(c.x([*dims, 1]), squeeze_dims=[-1] * c.int(0, 1))


def expand_dims(c):
    return c.b.expand_dims(x := c.x(c.dims(0)), c.axis(x.rank + 1))


def pad(c):
    return c.b.pad(x := c.x(c.dims()), [c.ints(0, 3, 2) for _ in x.dims])


def padv2(c):
    return c.b.padv2(x := c.x(c.dims()), [c.ints(0, 9, 2) for _ in x.dims], c.x([]))


def mirror_pad(c):
    x, reflect = c.x(c.dims()), c.int(0, 1)
    margins = [c.ints(0, max(size - reflect, 0), 2) for size in x.dims]
    return c.b.mirror_pad(x, margins, mode="reflect" if reflect else "symmetric")


def dilate(c):
    return c.b.dilate(x := c.x(c.dims()), c.ints(1, 3, x.rank), c.x([]))


def tile(c):
    return c.b.tile(x := c.x(c.dims()), c.ints(c.smallest, 3, x.rank))


def broadcast_to(c):
    dims = c.dims()
    return c.b.broadcast_to(c.x([size if c.int(0, 1) else 1 for size in dims[1:]]), dims)


def concatenation(c):
    dims = c.dims()
    axis, parts = c.axis(len(dims)), []
    for _ in range(c.int(1, 4)):
        dims[axis] = c.int(c.smallest, 40)
        own = Quantization(c.rng.uniform(0.02, 0.3), c.int(0, 255))
        parts.append(c.x(dims, own if c.dtype is DType.U8 and c.int(0, 1) else None))
    return c.b.concatenation(*parts, axis=axis)


def pack(c):
    dims, count = c.dims(0), c.int(1, 4)
    parts = [c.x(dims) for _ in range(count)]
    return c.b.pack(*parts, values_count=count, axis=c.axis(len(dims) + 1))


def unpack(c):
    x = c.x([size or 1 for size in c.dims()])
    return c.b.results("unpack", x, axis=(axis := c.axis(x.rank)), num=x.dims[axis])


def split(c):
    dims, count = c.dims(), c.int(1, 3)
    dims[axis := c.axis(len(dims))] *= count
    return c.b.results("split", axis, c.x(dims), num_splits=count)


def split_v(c):
    dims, sizes = c.dims(), c.dims()
    dims[axis := c.axis(len(dims))] = sum(sizes)
    sizes[c.axis(len(sizes))] = -1
    return c.b.results("split_v", c.x(dims), sizes, axis, num_splits=len(sizes))


def slice_(c):
    x = c.x(c.dims())
    begin = [c.int(0, size - c.smallest) for size in x.dims]
    sizes = [c.int(0, size - first) or -1 for size, first in zip(x.dims, begin, strict=True)]
    return c.b.slice(x, c.given(np.array(begin, "i4")) if c.int(0, 1) else begin, sizes)


def strided_slice(c):
    x = c.x(c.ints(3, 6, c.int(1, 4)))
    count = c.int(1, x.rank)
    masks = {f"{name}_mask": c.int(0, 2**count - 1) for name in ("begin", "end")}
    strides = c.rng.choice([1, 1, 2, -1, -2], count).tolist()
    special = c.rng.choice(["ellipsis_mask", "new_axis_mask", "shrink_axis_mask"])
    masks[special] = 1 << (entry := c.int(0, count - 1))
    if special == "shrink_axis_mask":
        strides[entry] = 1
    return c.b.strided_slice(x, c.ints(-3, 2, count), c.ints(-7, 7, count), strides, **masks)


def strided_slice_by_offset(c):
    x = c.x(c.dims())
    begin = [c.int(0, size - c.smallest) for size in x.dims]
    sizes = [c.int(c.smallest, size - first) for size, first in zip(x.dims, begin, strict=True)]
    return c.b.strided_slice(x, begin, sizes, c.ints(1, 2, x.rank), offset=True)


def dynamic_update_slice(c):
    x = c.x(c.dims())
    update = c.x([c.int(c.smallest, size) for size in x.dims])
    return c.b.dynamic_update_slice(x, update, c.given(np.array(c.ints(-2, 6, x.rank), "i4")))


def reverse_v2(c):
    x = c.x(c.dims())
    return c.b.reverse_v2(x, list(range(first := c.int(0, x.rank - 1), c.int(first + 1, x.rank))))


def reverse_sequence(c):
    x = c.x(c.dims(2))
    time, batch = c.rng.permutation(x.rank)[:2].tolist()
    lengths = c.indices(x.dims[time] + 1, x.dims[batch])
    return c.b.reverse_sequence(x, lengths, seq_dim=time, batch_dim=batch)


def depth_to_space(c):
    (*image, depth), block = c.dims(4), c.int(1, 3)
    return c.b.depth_to_space(c.x([*image, depth * block**2]), block_size=block)


def space_to_depth(c):
    (batch, height, width, depth), block = c.dims(4), c.int(1, 3)
    x = c.x([batch, height * block, width * block, depth])
    return c.b.space_to_depth(x, block_size=block)


def space_to_batch_nd(c):
    x = c.x(c.dims(3))
    blocks, margins = c.ints(1, 3, x.rank - 2), []
    for size, block in zip(x.dims[1:], blocks, strict=False):
        margins.append([before := c.int(0, 3), -(size + before) % block])
    return c.b.space_to_batch_nd(x, blocks, margins)


def batch_to_space_nd(c):
    batch, *rest = c.dims(3)
    blocks = c.ints(1, 3, len(rest) - 1)
    crops = [c.ints(0, size * block // 3, 2) for size, block in zip(rest, blocks, strict=False)]
    return c.b.batch_to_space_nd(c.x([batch * int(np.prod(blocks)), *rest]), blocks, crops)


def gather(c):
    dims = c.dims()
    axis = c.int(0, len(dims) - 1)
    dims[axis], batch = dims[axis] or 1, c.int(0, axis)
    indices = c.indices(dims[axis], dims[:batch] + c.dims(0, 2))
    return c.b.gather(c.x(dims), indices, axis=axis, batch_dims=batch)


def gather_nd(c):
    x = c.x([size or 1 for size in c.dims()])
    addressed = x.dims[: c.int(1, x.rank)]
    return c.b.gather_nd(x, c.indices(addressed, [*c.dims(0, 2), len(addressed)]))


def scatter_nd(c):
    dims, listed = c.dims(), c.dims(1, 2)
    count = c.int(1, len(dims))
    indices = c.given(c.rng.integers(0, dims[:count], [*listed, count]).astype("i4"))
    return c.b.scatter_nd(indices, c.x(listed + dims[count:]), dims)


def sparse_to_dense(c):
    dims, count = c.dims(), c.int(1, 5)
    values = c.x([count] * c.int(0, 1))
    return c.b.sparse_to_dense(c.indices(dims, [count, len(dims)]), dims, values, c.x([]))


def one_hot(c):
    indices = c.indices(7, c.dims(0))
    return c.b.one_hot(indices, c.int(1, 6), c.x([]), c.x([]), axis=c.int(-1, indices.rank))


def where(c):
    return c.b.where(c.x(c.dims()))


def unique(c):
    return c.b.results("unique", c.x([40]), idx_out_type=(DType.I32, DType.I64)[c.int(0, 1)])


def matrix_diag(c):
    return c.b.matrix_diag(c.x(c.dims()))


def matrix_set_diag(c):
    x = c.x(c.dims(2))
    return c.b.matrix_set_diag(x, c.x([*x.dims[:-2], min(x.dims[-2:])]))


def fill(c):
    c.quant = None
    return c.b.fill(c.given(np.array(c.dims(), "i8")), c.x([]))


def zeros_like(c):
    return c.b.zeros_like(c.x(c.dims(0)))


def shape(c):
    x = c.x(c.dims())
    return c.b.shape(x), c.b.shape(x, out_type=DType.I64), c.b.rank(x)


def broadcast_args(c):
    dims = np.array(c.dims(), c.dtype.numpy)
    return c.b.broadcast_args(c.given(np.where(dims % 2, dims, 1)), c.given(dims[c.int(0, 1) :]))


def range_(c):
    start, delta = c.rng.uniform(-9, 9), c.rng.choice([-1, 1]) * c.rng.uniform(1, 3)
    limit = start + delta * c.rng.uniform(1, 30)
    return c.b.range(*(c.given(np.array(n).astype(c.dtype.numpy)) for n in (start, limit, delta)))


def embedding_lookup(c):
    rows, width = c.int(2, 9), 32 * c.int(1, 2)
    ids = c.given(c.rng.integers(0, rows, 5).astype("i4"))
    if c.dtype is DType.F32:
        return c.b.embedding_lookup(ids, c.x([rows, width]))
    stored = c.rng.integers(*c.dtype.limits, (rows, width)).astype(c.dtype.numpy)
    quant = Quantization(c.rng.uniform(0.1, 1, rows if c.int(0, 1) else 1))
    return c.b.embedding_lookup(ids, constant(stored, quant), dtype=DType.F32)


def embedding_lookup_sparse(c):
    table, count = c.x(c.dims(2, 3)), c.int(1, 8)
    ids = c.given(c.rng.integers(0, table.dims[0], count).astype("i4"))
    indices = np.stack([np.sort(c.rng.integers(0, 4, count)), np.arange(count)], 1).astype("i4")
    weights = c.given(c.rng.uniform(0.5, 2, count).astype("f4"))
    combiner = str(c.rng.choice(["sum", "mean", "sqrtn"]))
    return c.b.embedding_lookup_sparse(ids, indices, [4, count], weights, table, combiner=combiner)


def hashtable_lookup(c):
    lookups = c.given(c.rng.integers(0, 8, 6).astype("i4"))
    values = c.x([4] if c.dtype is DType.STRING else [4, 3])
    return c.b.results("hashtable_lookup", lookups, [1, 2, 5, 7], values)


def lsh_projection(c):
    seeds = c.rng.normal(size=(3, 7)).astype("f4")
    x = c.x([4, int(c.rng.choice([1, 3, 6, 12, 15, 16, 31, 50]))])
    weights = [c.rng.normal(size=4).astype("f4")] * c.int(0, 1)
    return c.b.lsh_projection(seeds, x, *weights, type=("dense", "sparse")[c.int(0, 1)])


def skip_gram(c):
    text = b"  the quick\tbrown  fox jumps over "[c.int(0, 2) : -c.int(1, 2)]
    sentence = c.given(np.array([text], object))
    sizes = {"ngram_size": c.int(1, 4), "max_skip_size": c.int(0, 2)}
    return c.b.skip_gram(sentence, include_all_ngrams=bool(c.int(0, 1)), **sizes)


IN_LITERT = {
    transpose: "f32 i8 i16 i64 bool",
    squeeze: "f32 string",
    expand_dims: "f32 string",
    pad: "f32 i8 u8 i64",
    padv2: "f32 u8 i16",
    mirror_pad: "f32 i8 i64",
    dilate: "f32 i8",
    tile: "f32 u8 i64 bool string",
    broadcast_to: "f32 i8 i64",
    concatenation: "f32 i8 u8 i16 i64 bool",
    pack: "f32 i8 i64",
    unpack: "f32 u8 bool",
    split: "f32 i8 i16",
    split_v: "f32 u8 i64",
    slice_: "f32 i8 i64 string",
    strided_slice: "f32 i8 i16 i32 i64 bool string",
    strided_slice_by_offset: "f32",
    dynamic_update_slice: "f32 i8 bool",
    reverse_v2: "f32 u8 i16",
    reverse_sequence: "f32 u8",
    depth_to_space: "f32 i8",
    space_to_depth: "f32 u8",
    space_to_batch_nd: "f32 i8",
    batch_to_space_nd: "f32 u8",
    gather: "f32 i8 i16 i64 bool",
    gather_nd: "f32 u8 string",
    scatter_nd: "f32 i32 i64 u8 bool",
    sparse_to_dense: "f32 i64",
    one_hot: "f32 i64 bool",
    where: "f32 bool",
    unique: "f32 i8 i64",
    matrix_diag: "f32 u8",
    matrix_set_diag: "f32 i8",
    fill: "f32 f16 i8 i16 i32 i64 bool string",
    zeros_like: "f32 i64",
    shape: "f32 string",
    broadcast_args: "i32 i64",
    range_: "f32 i32 i64",
    embedding_lookup: "f32 i8 u8 i4",
    embedding_lookup_sparse: "f32",
    hashtable_lookup: "f32 string",
    lsh_projection: "i32 string bool",
    skip_gram: "string",
}
REARRANGING = [*list(IN_LITERT)[:26], matrix_set_diag, fill]
