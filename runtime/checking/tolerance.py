"""How much error the number formats on both sides explain."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onetui.ir import DType, Node, TensorType, Value
from onetui.ir.quantization import lsb_of

# The error that rounding may cause, relative to an element's magnitude. The narrow types get
# four units in their last place.
_ROUNDING = {DType.F64: 1e-11, DType.C128: 1e-11, DType.F16: 2**-8, DType.BF16: 2**-5}
_ROUNDING_F32 = 1e-4


def rounding_share(dtype: DType) -> float:
    return _ROUNDING.get(dtype, _ROUNDING_F32)


def is_random(node: Node) -> bool:
    """Whether the op, or one in its subgraphs, draws random numbers."""
    if not node.graphs:
        return node.traits.random
    inner = (each for callee in node.graphs for graph in callee.walk() for each in graph.nodes)
    return any(each.traits.random for each in (node, *inner))


def _approximates(node: Node) -> bool:
    """Whether it may evaluate a function such as erf or tanh, which each runtime approximates."""
    is_function = len(node.operands) == 1 and not node.traits.shares_scale
    return is_function or node.traits.layer or bool(node.graphs) or len(node.operands) > 2


def _interpolates(node: Node) -> bool:
    if len(node.operands) != 1 or node.is_onnx or node.op == "quantize":
        return False
    types = (node.input(0).type, *(value.type for value in node.outputs))
    is_int16 = all(type.is_quantized and type.dtype is DType.I16 for type in types)
    return is_int16 and bool(node.traits.fixed_range or node.traits.elementwise)


@dataclass(frozen=True)
class Precision:
    """How one side computes a tensor."""

    result: TensorType
    formats: frozenset[DType]  # the quantized and floating-point types on the way
    roundings: int = 0  # how often it rounds to quantized values
    fixed_range: bool = False  # an op such as softmax decides the range, not calibration
    approximates: bool = True  # it may do more than add, multiply and move elements
    interpolates: bool = False  # in a table, as LiteRT's 16-bit activations do

    @staticmethod
    def of(
        result: TensorType,
        nodes: Sequence[Node] = (),
        type_of: Callable[[Value], TensorType] = lambda value: value.type,
    ) -> Precision:
        """`nodes` are the ops that compute the tensor."""
        types = [result, *(type_of(v) for node in nodes for v in (*node.operands, *node.outputs))]
        roundings = 0
        for node in nodes:
            if node.traits.only_moves:
                continue
            if any(type_of(value).is_quantized for value in node.outputs):
                roundings += 1
            elif any(value.type.is_quantized for value in node.operands[1:]):
                roundings += 2  # it quantizes its input in a way of its own
        return Precision(
            result=result,
            formats=frozenset(t.dtype for t in types if t.is_quantized or t.dtype.kind in "fc"),
            roundings=roundings,
            fixed_range=any(node.traits.fixed_range for node in nodes),
            approximates=not nodes or any(map(_approximates, nodes)),
            interpolates=any(map(_interpolates, nodes)),
        )

    @property
    def quantized_formats(self) -> frozenset[DType]:
        return frozenset(dtype for dtype in self.formats if dtype.kind in "iu")


@dataclass(frozen=True)
class Tolerance:
    expected: Precision
    actual: Precision
    budget_db: float | None = None  # if given, any error with at least this SQNR is accepted

    @staticmethod
    def of(type: TensorType) -> Tolerance:
        """Returns the tolerance for two results of one type, each rounded once."""
        return Tolerance(Precision.of(type), Precision.of(type))

    @property
    def lsb(self) -> float:
        """The LSB of the coarser result; 0 if neither is quantized."""
        return max(lsb_of(self.expected.result), lsb_of(self.actual.result))

    @property
    def quantized_alike(self) -> bool:
        same_lsb = lsb_of(self.expected.result) == lsb_of(self.actual.result)
        return same_lsb and self.expected.quantized_formats == self.actual.quantized_formats

    @property
    def allows_noise(self) -> bool:
        """Whether the two sides quantize differently, or round more than just their result."""
        if self.expected.interpolates != self.actual.interpolates:
            return True
        roundings = max(self.expected.roundings, self.actual.roundings)
        return not self.quantized_alike or roundings > (1 if self.lsb else 0)

    @property
    def float_share(self) -> float:
        """The relative error that is accepted; 0 unless the result is a float."""
        if self.actual.result.dtype.kind not in "fc":
            return 0
        return max(map(rounding_share, self.expected.formats | self.actual.formats))
