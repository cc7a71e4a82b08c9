"""Converts the model-level parts of an ONNX file: opsets, functions and metadata."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from google.protobuf.message import DecodeError
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper

from onetui.formats.onnx.doc_strings import collected_annotations, restore_annotations
from onetui.ir import Array, Error, Module, limits
from onetui.ir.numbering import renumbered
from onetui.ir.onnx.from_proto import Importer, function_key, opsets_of
from onetui.ir.onnx.schemas import (
    CALL_PREFIX,
    FUNCTION,
    PREFIX,
    domain_and_type,
    find_schema,
    newest_opset,
)
from onetui.ir.onnx.subgraphs import without_stale_shapes
from onetui.ir.onnx.tensors import OPAQUE, text, type_of
from onetui.ir.onnx.to_proto import Exporter, Store, store_inline

_OLDEST_OPSET = 7
_PLAIN_OPSET = 17  # for a model whose only standard ops are the exporter's Identity and Constant
_FIELDS = (
    "ir_version",
    "producer_name",
    "producer_version",
    "domain",
    "model_version",
    "doc_string",
)
_WEIGHTS_ARE_NOT_INPUTS = 4  # the IR version from which initializers need not be listed as inputs


def to_module(model: ModelProto, read: Callable[[TensorProto], Array]) -> Module:
    opsets = opsets_of(model)
    version = opsets.get("", _OLDEST_OPSET)
    if version > newest_opset(""):
        raise Error(f"opset {version} needs a newer onnx package; its latest is {newest_opset('')}")
    functions = {(text(f.domain), text(f.name), f.overload): f for f in model.functions}
    _check_size(model.graph, functions)
    graph = without_stale_shapes(Importer(opsets, functions, read).graph(model.graph))
    fields = {name: getattr(model, name) for name in _FIELDS}
    # Our types cannot say what a sequence or a map holds.
    interface = (v for v in (*model.graph.input, *model.graph.output) if v.type.WhichOneof("value"))
    containers = [
        (text(v.name), v.type.SerializeToString()) for v in interface if type_of(v.type) == OPAQUE
    ]
    model_fields = {
        "opsets": tuple(opsets.items()),
        **{name: text(v) if isinstance(v, bytes) else v for name, v in fields.items()},
        "containers": tuple(containers),
        "annotations": collected_annotations(model),
    }
    metadata = tuple((text(e.key), text(e.value).encode()) for e in model.metadata_props)
    properties = {PREFIX + name: value for name, value in model_fields.items() if value}
    return renumbered(Module((graph,), (), metadata, properties))


def _check_size(graph: GraphProto, functions: Mapping[tuple[str, str, str], FunctionProto]) -> None:
    """Checks the limits before importing, which infers every node and inlines every call."""
    count = 0

    def visit(nodes: Sequence[NodeProto], depth: int) -> None:
        nonlocal count
        count += len(nodes)
        limits.check_ops(count)
        limits.check_nesting(depth, "graphs and functions")
        for node in nodes:
            if functions and (called := functions.get(function_key(node))):
                visit(called.node, depth + 1)
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    visit(attribute.g.node, depth + 1)

    visit(graph.node, 0)


def to_model(module: Module, store: Store = store_inline) -> ModelProto:
    model, containers = _from_properties(module)
    listed = {entry.domain: entry.version for entry in model.opset_import}
    exporter = Exporter(store)
    exporter.graph(module.main, main_of=model)
    for info in (*model.graph.input, *model.graph.output):
        if info.name in containers:
            info.type.CopyFrom(containers[info.name])
    opsets = _opsets(module, listed | _stated_opsets(module))
    nodes = [
        *model.graph.node,
        *(node for function in exporter.functions for node in function.node),
    ]
    if not opsets or _uses_default_domain(nodes):
        opsets.setdefault("", _PLAIN_OPSET)
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*entry) for entry in opsets.items())
    for function in exporter.functions:
        function.opset_import.extend(model.opset_import)
    model.functions.extend(exporter.functions)
    restore_annotations(model, module.properties.get(f"{PREFIX}annotations", b""))
    if not model.ir_version or opsets != listed:
        needed = helper.find_min_ir_version_for(model.opset_import, True)
        model.ir_version = max(model.ir_version, needed)
    model.ir_version = max(model.ir_version, _WEIGHTS_ARE_NOT_INPUTS)
    for key, value in module.metadata:
        model.metadata_props.add(key=key, value=text(value))
    return model


def _from_properties(module: Module) -> tuple[ModelProto, dict[str, TypeProto]]:
    """Returns a model with the original's fields and opsets, and its containers' types by name."""
    stored = {
        k.removeprefix(PREFIX): v for k, v in module.properties.items() if k.startswith(PREFIX)
    }
    try:
        model = ModelProto(**{name: stored[name] for name in _FIELDS if name in stored})
        model.opset_import.extend(helper.make_opsetid(*entry) for entry in stored.get("opsets", ()))
        return model, {
            name: TypeProto.FromString(data) for name, data in stored.get("containers", ())
        }
    except (TypeError, ValueError, DecodeError) as error:  # IR text can hold anything
        raise Error(f"one of the properties {PREFIX}* is damaged ({error})") from error


def _uses_default_domain(nodes: Sequence[NodeProto]) -> bool:
    return any(
        not node.domain or any(_uses_default_domain(a.g.node) for a in node.attribute)
        for node in nodes
    )


def _stated_opsets(module: Module) -> dict[str, int]:
    """Returns the largest version that a node states, by domain. Functions have their own."""
    bodies = (node[FUNCTION] for node in module.nodes() if node.op.startswith(CALL_PREFIX))
    in_functions = {graph.id for body in bodies for graph in body.walk()}
    graphs = (graph for graph in module.graphs.values() if graph.id not in in_functions)
    versions = {(n.version, n.op) for graph in graphs for n in graph.nodes if n.version}
    return {domain_and_type(op)[0]: version for version, op in sorted(versions)}


def _opsets(module: Module, listed: dict[str, int]) -> dict[str, int]:
    """Returns one opset version for each domain, in which every node keeps its meaning."""
    ops = {(node.op, node.version) for node in module.nodes()}
    for op, version in sorted(ops, key=lambda entry: -(entry[1] or 0)):
        domain = domain_and_type(op)[0]
        chosen = listed.setdefault(domain, version or newest_opset(domain))
        own, saved = find_schema(op, version), find_schema(op, chosen)
        if own and (saved is None or saved.since_version != own.since_version):
            raise Error(f"{op} of opset {own.since_version} cannot be saved in opset {chosen}")
    return listed
