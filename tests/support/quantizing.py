"""Small float models with samples, and the real runtimes as judges of their quantized forms."""

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import onetui
from onetui.ir import Builder, DType, Graph, Module, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.numbering import renumbered
from onetui.samples import sample_file

DRAWINGS, UNEVEN = sample_file("drawings"), sample_file("shapes_uneven.tflite")


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def built(shape, body):
    """Returns a model of one input `x`. Its tensors are named t1, t2… in order."""
    x, b = Value(provisional_id(), TensorType(DType.F32, shape), "x"), Builder()
    result = body(b, x)
    names = {node.output.id: f"t{number}" for number, node in enumerate(b.nodes, 1)}
    graph = Graph((x,), tuple(b.nodes), (result,))
    graph = graph.mapped(lambda v: Value(v.id, v.type, names[v.id]) if v.id in names else v)
    return onetui.Model(renumbered(Module((graph,))))


def sqnr(exact, rough):
    exact, rough = np.asarray(exact, np.float64), np.asarray(rough, np.float64)
    return 10 * np.log10(np.sum(exact**2) / max(np.sum((exact - rough) ** 2), 1e-30))


def sqnr_of(model, quantized, samples):
    return sqnr([model(x) for x in samples], [quantized(x) for x in samples])


def on_runtime(path, samples, xnnpack=True):
    """Returns the first output for each sample of a model with one input."""
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        session = onnxruntime.InferenceSession(path, options)
        return [session.run(None, {session.get_inputs()[0].name: x})[0] for x in samples]
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    outputs = []
    for x in samples:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return outputs
