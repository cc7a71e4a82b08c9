"""Parses IR text into a module."""

from __future__ import annotations

import functools
import itertools
import re
import zlib
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from onetui.ir import limits
from onetui.ir.declaration import core_ops
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import Error, InvalidNode, LineError, did_you_mean
from onetui.ir.graph import Graph, Node, Value, constant
from onetui.ir.inference import infer
from onetui.ir.module import Module, Signature
from onetui.ir.sparsity import Level, SparseConstant, Sparsity
from onetui.ir.text.literals import DTYPES, ELIDED, KEYWORDS, VERSION
from onetui.ir.text.options import read_options
from onetui.ir.text.scanner import Scanner
from onetui.ir.types import TensorType
from onetui.ir.weights import Constant

T = TypeVar("T")

_NODE_LINE = re.compile(r'^[ \t]*+%(?:[^":=\n]++|"[^"\n]*+")*+=', re.MULTILINE)


def parse(text: str, weights: Module | None = None) -> Module:
    """Reads IR text. Data written as `...` is taken from the same place in `weights`."""
    limits.check_ops(len(_NODE_LINE.findall(text)))  # scanning them would be slow
    parser = _Parser(text, weights)
    try:
        return parser.module()
    except (Error, ValueError, TypeError, OverflowError) as error:
        raise LineError(parser.peek().line, error) from error


class _Parser(Scanner):
    def __init__(self, text: str, weights: Module | None) -> None:
        super().__init__(text)
        self.weights = weights
        graphs = weights.graphs.values() if weights else ()
        self.old_values = {id: value for graph in graphs for id, value in graph.values.items()}
        self.old_nodes = {id: node for graph in graphs for id, node in graph.producers.items()}
        numbered = (t.text[1:] for t in self.tokens if t.kind in ("value", "graph"))
        self.fresh_id = itertools.count(
            1 + max((int(text) for text in numbered if text.isdigit()), default=-1)
        ).__next__
        self.graph_starts = {
            self.tokens[index + 1].text: index
            for index, token in enumerate(self.tokens)
            if token.text == "graph" and self.tokens[index + 1].kind == "graph"
        }
        self.graphs: dict[int, tuple[Graph, int] | None] = {}  # by start; None while it is read
        self.depth = 0
        self.scope: dict[str, Value] = {}
        self.taken_ids: set[int] = set()
        self.writable: set[int] = set()  # declared without data, so nodes may write them

    def module(self) -> Module:
        self.skip_blank_lines()
        if self.accept("onetui-ir"):
            if (version := self.integer()) > VERSION:
                raise Error(f"this is IR version {version}, which needs a newer onetui")
            self.end_line()
        graphs, signatures, metadata = [], [], []
        properties = {}
        old = self.weights or Module(())
        while self.peek().kind != "end":
            if self.peek().text == "graph":
                graph, self.position = self.graph_at(self.position)
                graphs.append(graph)
            elif self.accept("property"):
                name = self.key()
                properties[name] = self.attribute(old.properties.get(name))
            elif self.accept("metadata"):
                name = self.key()
                if not isinstance(data := self.attribute(dict(old.metadata).get(name)), bytes):
                    raise Error('metadata is bytes, such as b"text"')
                metadata.append((name, data))
            elif self.accept("signature"):
                signatures.append(self.signature())
            else:
                raise self.expected("'graph'")
            self.end_line()
        if not graphs:
            raise Error("there is no graph")
        if len({graph.id for graph in graphs}) < len(graphs):
            raise Error("two graphs have one label")
        called = {callee.id for graph in graphs for callee in graph.callees}
        roots = (graphs[0], *(graph for graph in graphs[1:] if graph.id not in called))
        return Module(roots, tuple(signatures), tuple(metadata), properties)

    def key(self) -> str:
        name = self.name()
        self.expect("=")
        return name

    def signature(self) -> Signature:
        key, graph = self.string(), self.called_graph()
        inputs, outputs = self.attribute(), self.attribute()
        for pairs, values in ((inputs, graph.inputs), (outputs, graph.outputs)):
            if not all(isinstance(n, str) and i in range(len(values)) for n, i in pairs):
                raise Error("a signature lists [name, position] for inputs, then for outputs")
        return Signature(key, graph.id, inputs, outputs)

    def called_graph(self) -> Graph:
        label = self.take("graph", "a graph such as @1")
        if label not in self.graph_starts:
            raise Error(f"there is no graph {label}")
        return self.graph_at(self.graph_starts[label])[0]

    def graph_at(self, start: int) -> tuple[Graph, int]:
        """The graph that starts at a token, and where it ends. Callees are read on demand."""
        if start not in self.graphs:
            limits.check_nesting(self.depth)
            self.graphs[start] = None
            outer = self.position, self.scope, self.depth
            self.position = start
            self.scope = {}
            self.depth += 1
            self.graphs[start] = (graph := self.graph()), self.position
            limits.check_graphs(graph)
            self.position, self.scope, self.depth = outer
        if (found := self.graphs[start]) is None:
            raise Error("a graph calls itself")
        return found

    def graph(self) -> Graph:
        self.expect("graph")
        label = self.take("graph")[1:] if self.peek().kind == "graph" else "0"
        id = int(label) if label.isdigit() else self.fresh_id()
        name = self.optional_string()
        inputs = self.bracketed(self.input, "()")
        self.expect("{")
        self.skip_blank_lines()
        nodes = []
        while not self.accept("return"):
            after_label = 2 if self.peek(1).kind == "string" else 1
            if self.peek(after_label).text == ":":
                self.declaration()
            else:
                nodes.append(self.node())
            self.end_line()
        outputs = self.separated(self.use) if self.peek().kind == "value" else []
        self.end_line()
        self.expect("}")
        return Graph(tuple(inputs), tuple(nodes), tuple(outputs), name, id)

    def input(self) -> Value:
        return self.define(*self.typed_label(), variable=self.accept("variable"))

    def label(self) -> tuple[str, str]:
        """A value's label and its name. `%12` is an id, and `%x` is also a name."""
        label = self.take("value", "a value such as %1")[1:]
        return label, self.optional_string() or ("" if label.isdigit() else label)

    def typed_label(self) -> tuple[str, str, TensorType]:
        label, name = self.label()
        self.expect(":")
        return label, name, self.type(lambda: self.old_value(label).type.quant)

    def define(self, label: str, name: str, type: TensorType, **fields: Any) -> Value:
        id = int(label) if label.isdigit() else self.fresh_id()
        if label in self.scope or id in self.taken_ids:
            raise Error(f"%{label} is defined twice")
        self.taken_ids.add(id)
        self.scope[label] = Value(id, type, name, **fields)
        return self.scope[label]

    def result(self, label: str, name: str, type: TensorType) -> Value:
        known = self.scope.get(label)
        if known and (known.variable or known.id in self.writable) and known.type == type:
            return known
        return self.define(label, name, type)

    def use(self) -> Value:
        token = self.take("value", "a value such as %1")
        if token[1:] not in self.scope:
            raise Error(f"{token} is not defined")
        return self.scope[token[1:]]

    def old_value(self, label: str) -> Value:
        return _left_out(self.old_values.get(int(label)) if label.isdigit() else None)

    def declaration(self) -> None:
        label, name, type = self.typed_label()
        self.expect("=")
        variable = self.accept("variable")
        data: Constant | None = None
        if self.accept("sparse") and self.peek().text != ELIDED:
            data = self.sparse(type)
        elif self.accept(ELIDED):
            old = self.old_value(label)
            data = _left_out(old.constant)
            if (old.dtype, old.dims) != (type.dtype, type.dims):
                raise Error(f"${label} holds {old.type}, not {type}")
        elif self.accept("random"):
            data = Constant(functools.partial(_random, type.with_shape(type.dims), label))
        elif not self.accept("undefined") and not (variable and self.peek().kind == "newline"):
            data = Constant(self.array(type))
        value = self.define(label, name, type, constant=data, variable=variable)
        if data is None:
            self.writable.add(value.id)

    def sparse(self, type: TensorType) -> SparseConstant:
        fields = []
        for name in ("order", "blocks", "levels", "values"):
            self.expect(name)
            self.expect("=")
            fields.append(self.attribute())
        order, blocks, levels, values = fields
        if not isinstance(values, np.ndarray) or values.dtype != type.dtype.numpy:
            raise Error(f"the values must be an array such as {type.dtype}[2]([1,2])")
        sparsity = Sparsity(order, blocks, tuple(map(_level, levels)))
        if (count := sparsity.positions(type.dims).size) > values.size:
            raise Error(f"the levels call for {count} values, not {values.size}")
        return SparseConstant(Constant(values.reshape(-1)), sparsity, type.dims)

    def node(self) -> Node:
        labels = []
        if self.peek().kind == "value":
            labels = self.separated(self.label)
            self.expect("=")
        if self.peek().kind not in ("word", "string"):
            raise self.expected("an op, or 'return'")
        op = self.name()
        inputs = self.separated(self.operand) if self.at_operand() else []
        first = labels[0][0] if labels else ""
        old = self.old_nodes.get(int(first)) if first.isdigit() else None
        attrs = {}
        version = None
        name = ""
        metadata, origin = (old.metadata, old.origin) if old else ((), "")
        while self.peek().kind in ("word", "string"):
            key = self.key()
            before = old.attrs.get(key) if old else None
            is_options = self.peek().text == "{"
            attrs[key] = read_options(self, op, before) if is_options else self.attribute(before)
        while self.accept("!"):
            if (fact := self.key()) == "version":
                version = self.integer()
            elif fact == "name":
                name = self.string()
            elif fact == "metadata":
                metadata = tuple(self.bracketed(self.metadata_entry))
            elif fact == "origin":
                origin = self.string()
            else:
                raise Error(f"a node has !version, !name, !metadata and !origin, but no !{fact}")
        if decl := core_ops().get(op):
            attrs = decl.per_axis(attrs)
        node = Node(op, tuple(inputs), (), attrs, name, version, metadata, origin)
        types = self.separated(self.type) if self.accept(":") else _inferred(node, len(labels))
        if len(types) != len(labels):
            raise Error(f"{op} has {len(labels)} results but {len(types)} types")
        outputs = (self.result(*label, type) for label, type in zip(labels, types, strict=True))
        return replace(node, outputs=tuple(outputs))

    def metadata_entry(self) -> tuple[str, str]:
        entry = self.bracketed(self.name)
        if len(entry) != 2:
            raise Error("!metadata lists pairs of [key, value]")
        return entry[0], entry[1]

    def at_operand(self) -> bool:
        token = self.peek()
        return token.kind not in ("newline", "end") and not (
            token.text in ":!" or self.peek(1).text == "="
        )

    def operand(self) -> Value | None:
        if self.accept("_"):
            return None
        if self.peek().kind == "value":
            return self.use()
        quant = None
        if self.peek().text not in DTYPES:
            content = self.plain()
        elif self.peek(1).text == "[":
            type = self.type()
            content, quant = self.with_elements(type), type.quant
        else:
            content = self.attribute()
        if isinstance(content, DType | TensorType):
            raise Error(f"an operand is a value or a constant, not the type {content}")
        return replace(constant(content, quant), id=self.fresh_id())

    def with_elements(self, type: TensorType, old: Any = None) -> Any:
        """Returns the array in parentheses after a type, or the type if there is none."""
        if not self.accept("("):
            return type
        array = _left_out(old) if self.accept(ELIDED) else self.array(type)
        self.expect(")")
        return array

    def attribute(self, old: Any = None) -> Any:
        kind, text, _ = self.peek()
        if self.accept(ELIDED):
            return _left_out(old)
        if kind == "graph":
            return self.called_graph()
        if text == "[":
            olds = iter(old if isinstance(old, tuple) else ())
            return tuple(self.bracketed(lambda: self.attribute(next(olds, None))))
        if text in DTYPES and self.peek(1).text == "[":
            return self.with_elements(self.type(), old)
        if kind == "word" and text not in KEYWORDS:
            return DTYPES.get(self.take("word"), text)
        value = self.plain()
        # Float attributes are float32 in every format.
        with np.errstate(over="ignore"):
            return float(np.float32(value)) if isinstance(value, float) else value


def _level(level: Any) -> Level:
    if isinstance(level, int):
        return level
    segments, indices = (np.asarray(v, getattr(v, "dtype", np.int32)).reshape(-1) for v in level)
    return segments, indices


def _left_out(found: T | None) -> T:
    if found is None:
        raise Error("the data was left out of this text ('...'); a saved .ir file has it")
    return found


def _inferred(node: Node, count: int) -> list[TensorType]:
    if not count:
        return []
    if node.decl is None:
        raise Error(f"there is no op {node.op}{did_you_mean(node.op, core_ops())}")
    try:
        return list(infer(node)[:count])
    except InvalidNode as error:
        raise Error(f"{node.op}: {error}") from error


def _random(type: TensorType, label: str) -> Array:
    limits.require_memory(8 * type.size + type.nbytes, f"${label}")
    rng = np.random.default_rng(zlib.crc32(label.encode()))
    if type.dtype.kind in "iu":
        low, high = type.dtype.limits
        return rng.integers(max(low, -127), min(high, 255), type.dims, endpoint=True).astype(
            type.dtype.numpy
        )
    return rng.uniform(-1, 1, type.dims).astype(type.dtype.numpy)
