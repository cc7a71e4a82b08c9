"""Random graphs around a pattern: its example, changed in the ways that fool optimizers."""

import numpy as np

from onetui.ir import Builder, DType, Dynamic, Node, Quantization, TensorType, Value, constant
from onetui.ir.graph import provisional_id
from onetui.ir.inference import infer
from support import built

ACTIVATIONS = ["none", "relu", "relu6", "relu_n1_to_1"]
TYPED_BY_RESULT = (
    "cast",
    "quantize",
    "quantize_by",
    "onnx.SequenceAt",
    "onnx.Loop",
    "onnx.ConcatFromSequence",
)


class Mutation:
    """Each kind of change strikes rarely, so that most graphs still match or nearly match."""

    def __init__(self, graph, rng):
        self.graph, self.rng, self.b = graph, rng, Builder()
        self.rate = 0.35 / len(graph.nodes)
        self.dtype = self.pick([DType.F32] * 8 + [DType.I8, DType.I32])
        self.quant = self.some_quant()

    def strikes(self, times=1):
        return self.rng.random() < self.rate * times

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def some_quant(self):
        return Quantization(self.pick([0.02, 0.05]), self.pick([0, -5]))

    def model(self):
        """Raises Error if the changes leave no valid graph."""
        copies = {v.id: self.b.input(self.input_type(v.type), v.name) for v in self.graph.inputs}
        outputs = []
        for node in self.graph.nodes:
            for value in node.operands:
                if value.id not in copies:
                    copies[value.id] = self.weights(value, node)
            results = self.node(node, [value and copies[value.id] for value in node.inputs])
            copies.update(zip((value.id for value in node.outputs), results, strict=False))
            if self.strikes(0.5):
                outputs.append(self.pick([results[0], self.b.reshape(results[0], [-1])]))
        return built(self.b, [*(copies[value.id] for value in self.graph.outputs), *outputs])

    def input_type(self, type):
        shape = list(type.shape)
        if shape and self.rng.random() < 0.3:
            axis = self.rng.integers(len(shape))
            own = type.default_dims[axis]
            shape[axis] = self.pick([1, own + 1, Dynamic(), Dynamic(default=own)])
        if type.dtype is not DType.F32:
            return type.with_shape(shape)
        return TensorType(self.dtype, tuple(shape), self.quant if self.dtype is DType.I8 else None)

    def weights(self, value, consumer):
        if value.variable:
            return value
        array, rank = value.array, len(consumer.output.type.shape or ())
        if self.strikes(0.5):
            self.b.inputs.append(Value(provisional_id(), value.type, f"given{value.id}"))
            return self.b.inputs[-1]
        if value.dtype is not DType.F32:
            if array.size and self.strikes(2):  # other sizes, and axes counted from the end
                array = array.copy()
                array.flat[self.rng.integers(array.size)] += self.pick([-rank, -1, 1])
            return constant(array, value.type.quant)
        if self.strikes():
            array = array * np.float32(self.pick([-1, 0, 2]))
        if self.strikes(2):
            sizes = consumer.output.type.default_dims
            spread = [size if self.rng.random() < 0.4 else 1 for size in (2, *sizes)]
            array = np.resize(array, spread[self.rng.integers(len(spread) + 1) :])
        if self.dtype is DType.I8:
            return constant(np.clip(array * 20, -127, 127).astype(np.int8), Quantization(0.05))
        return constant(np.asarray(array, self.dtype.numpy))

    def node(self, node, inputs):
        attrs = dict(node.attrs)
        declared = node.decl.attrs if node.decl else {}
        for name, choices in {
            "act": ACTIVATIONS,
            "keep_dims": [True, False],
            "keep_num_dims": [True, False],
            "padding": ["same", "valid"],
            "stride": [(1, 2), (2, 2), (3, 1)],
            "axis": [-1, 0, 1],
        }.items():
            if name in declared and self.strikes(1.5):
                attrs[name] = self.pick(choices)
        if len(inputs) == 2 and self.strikes():
            inputs.reverse()
        if self.b.nodes and self.strikes(0.3):
            inputs[self.rng.integers(len(inputs))] = self.pick(self.b.nodes).output
        wanted = node.outputs if node.op in TYPED_BY_RESULT else ()
        types = list(infer(Node(node.op, tuple(inputs), wanted, attrs)))
        if types[0].is_quantized and "act" in declared and self.strikes(2):
            types[0] = TensorType(types[0].dtype, types[0].shape, self.some_quant())
        results = tuple(Value(provisional_id(), type) for type in types)
        self.b.nodes.append(Node(node.op, tuple(inputs), results, attrs))
        return results
