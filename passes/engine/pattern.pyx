# cython: nonecheck=True
"""Patterns, which read like the graph they match: `Op("mul", Any("x"), Const("scale"))`.

pattern.pyi describes them. The docstrings here give `inspect` their signatures.
"""

import math

from onetui.formats.tflite.schema import schema
from onetui.ir import Error
from onetui.ir.declaration import core_ops
from onetui.ir.errors import did_you_mean
from onetui.ir.quantization import dequantize

cimport cython

from onetui.ir.nodes cimport Node, Value
from onetui.passes.engine.working_graph cimport WorkingGraph


@cython.final
cdef class Attempt:
    cdef readonly WorkingGraph graph
    cdef readonly bint lenient
    cdef readonly dict bound
    cdef readonly tuple ops
    cdef tuple _objections

    def __init__(self, WorkingGraph graph not None, bint lenient):
        self.graph, self.lenient = graph, lenient
        self.bound, self.ops, self._objections = {}, (), ()

    cdef Attempt _copy(self):
        cdef Attempt copy = Attempt.__new__(Attempt)
        copy.graph, copy.lenient = self.graph, self.lenient
        copy.bound, copy.ops, copy._objections = self.bound, self.ops, self._objections
        return copy

    @property
    def nodes(self):
        return [node for _, node in self.ops]

    cpdef list objecting(self, reason):
        if not self.lenient:
            return []
        cdef Attempt noted = self._copy()
        noted._objections += (reason,)
        return [noted]

    cpdef list binding(self, name, found):
        cdef Attempt extended
        earlier = self.bound.get(name)
        if not name or earlier is found:
            return [self]
        if earlier is None:
            extended = self._copy()
            extended.bound = self.bound.copy()
            extended.bound[name] = found
            return [extended]
        if isinstance(earlier, Value) and isinstance(found, Value) and earlier.id == found.id:
            return [self]
        return self.objecting(f"{earlier} and {found} would have to be one tensor")

    def objections(self, bint takes_quantized):
        cdef Op pattern
        cdef Node node
        cdef Value value
        cdef list found = list(self._objections), nodes = self.nodes
        for pattern, node in self.ops:
            if not pattern.fused and node.attrs.get("act", "none") != "none":
                found.append(f"{node} has a fused {node['act']}")
            if isinstance(pattern.fused, str) and node.attrs.get("act") != pattern.fused:
                found.append(f"{node} has no fused {pattern.fused}")
            if not pattern.shared and node is not nodes[0]:
                for value in node.outputs:
                    if reason := _other_use(self.graph, value, nodes):
                        found.append(reason)
            if not takes_quantized:
                for value in node.outputs + node.operands:
                    if value.type.is_quantized:
                        found.append(f"{value} is quantized")
                        break
            if found and not self.lenient:
                break
        return found


cdef str _other_use(WorkingGraph graph, Value value, list nodes):
    if graph.is_output(value):
        return f"{value} is an output of the model"
    for other in graph.consumers(value):
        if other not in nodes:
            return f"{value} has a second consumer, {other.outputs[0] if other.outputs else other}"
    return ""


cdef class Pattern:
    @property
    def root_ops(self):
        return None

    cpdef match(self, Value value, attempt):
        node = (<Attempt?>attempt).graph.producer(value)
        return [] if node is None else self.match_node(node, attempt)

    cpdef match_node(self, Node node, attempt):
        raise NotImplementedError

    cpdef bint may_match(self, Value value, WorkingGraph graph) except -1:
        node = graph.producer(value)
        return node is not None and self.may_match_node(node, graph)

    cpdef bint may_match_node(self, Node node, WorkingGraph graph) except -1:
        return True

    def may_occur(self, graph):
        return True


cdef class Any(Pattern):
    """Any(name="")\n--\n\n"""

    cdef readonly object name

    def __init__(self, name=""):
        self.name = name

    cpdef match(self, Value value, attempt):
        return (<Attempt?>attempt).binding(self.name, value)

    cpdef bint may_match(self, Value value, WorkingGraph graph) except -1:
        return True


cdef class Const(Any):
    """Const(name="")\n--\n\n"""

    cpdef match(self, Value value, attempt):
        found = (<Attempt?>attempt).binding(self.name, value)
        return found if value.is_fixed else _objecting(found, f"{value} is not a constant")

    cpdef bint may_match(self, Value value, WorkingGraph graph) except -1:
        return value.constant is not None


cdef class Number(Const):
    """Number(number, name="")\n--\n\n"""

    cdef readonly object number

    def __init__(self, number, name=""):
        self.number, self.name = number, name

    cpdef match(self, Value value, attempt):
        found = Const.match(self, value, attempt)
        if not found or value.constant is None or _holds(value, self.number):
            return found
        return _objecting(found, f"{value} is not {self.number:g}")

    cpdef bint may_match(self, Value value, WorkingGraph graph) except -1:
        shape = value.type.shape or ()
        return value.constant is not None and shape.count(1) == len(shape)


cdef list _objecting(list attempts, reason):
    return [noted for attempt in attempts for noted in (<Attempt>attempt).objecting(reason)]


cdef bint _holds(Value value, number) except -1:
    if value.dtype.kind not in "fiu" or value.array.size != 1:
        return False
    tolerance = 0.0 if float(number * 256).is_integer() else 1e-5
    held = float(dequantize(value.type, value.array).item())
    return math.isclose(held, number, rel_tol=tolerance)


cdef class Either(Pattern):
    """Either(*choices)\n--\n\n"""

    cdef readonly tuple choices

    def __init__(self, *choices):
        self.choices = _patterns(choices)

    @property
    def root_ops(self):
        ops = [choice.root_ops for choice in self.choices]
        if not all(ops):
            return None
        return ops[0] if len(set(map(id, ops))) == 1 else frozenset().union(*ops)

    cpdef match(self, Value value, attempt):
        return [each for choice in self.choices for each in choice.match(value, attempt)]

    cpdef match_node(self, Node node, attempt):
        return [each for choice in self.choices for each in choice.match_node(node, attempt)]

    cpdef bint may_match(self, Value value, WorkingGraph graph) except -1:
        for choice in self.choices:
            if (<Pattern>choice).may_match(value, graph):
                return True
        return False

    cpdef bint may_match_node(self, Node node, WorkingGraph graph) except -1:
        for choice in self.choices:
            if (<Pattern>choice).may_match_node(node, graph):
                return True
        return False

    def may_occur(self, graph):
        return any([choice.may_occur(graph) for choice in self.choices])


cdef tuple _patterns(tuple given):
    for each in given:
        if not isinstance(each, Pattern):
            raise Error(f"{each!r} is not a pattern, such as Any() or Op()")
    return given


cdef _op_names(text):
    """Refuses a list in which no name is an op's, since its rule would silently never match."""
    names = text.split()
    if names and not any([_may_exist(name) for name in names]):
        raise Error(f"there is no op {names[0]}{did_you_mean(names[0], core_ops())}")
    return frozenset(names)


cdef bint _may_exist(op) except -1:
    if "." in op or op in core_ops():  # the names of custom and ONNX ops have a dot
        return True
    return op.islower() and schema("recipe").op_number(op) is not None


cdef class Op(Pattern):
    """Op(ops="", *operands, name="", fused=False, shared=False)\n--\n\n"""

    cdef readonly object ops, name, fused
    cdef readonly tuple operands
    cdef readonly bint shared
    cdef bint _takes_any_op

    def __init__(self, ops="", *operands, name="", fused=False, shared=False):
        self.ops = _op_names(ops) if isinstance(ops, str) else ops
        self._takes_any_op = not self.ops
        self.operands = _patterns(operands)
        self.name, self.fused, self.shared = name, fused, shared

    @property
    def root_ops(self):
        return self.ops or None

    cpdef match_node(self, Node node, attempt):
        if not (self._takes_any_op or node.op in self.ops):
            return []
        cdef Attempt entered = (<Attempt?>attempt)._copy()
        entered.ops += ((self, node),)
        cdef list named = entered.binding(self.name, node)
        cdef list found = self._match_operands(node.inputs, named)
        if self.operands and node.traits.commutative:
            return found + self._match_operands(node.inputs[::-1], named)
        return found

    cdef list _match_operands(self, tuple inputs, list attempts):
        cdef Py_ssize_t index
        for index in range(len(self.operands)):
            if index >= len(inputs) or inputs[index] is None:
                return []
            pattern, value = <Pattern>self.operands[index], <Value>inputs[index]
            attempts = [each for attempt in attempts for each in pattern.match(value, attempt)]
        return attempts

    cpdef bint may_match_node(self, Node node, WorkingGraph graph) except -1:
        if not (self._takes_any_op or node.op in self.ops):
            return False
        if self._may_match_operands(node.inputs, graph):
            return True
        return node.traits.commutative and self._may_match_operands(node.inputs[::-1], graph)

    cdef bint _may_match_operands(self, tuple inputs, WorkingGraph graph) except -1:
        cdef Py_ssize_t index
        for index in range(min(len(self.operands), len(inputs))):
            value = <Value>inputs[index]
            if value is None or not (<Pattern>self.operands[index]).may_match(value, graph):
                return False
        return True

    def may_occur(self, graph):
        if not (self._takes_any_op or graph.has_any(self.ops)):
            return False
        return all([operand.may_occur(graph) for operand in self.operands])


cdef class Where(Op):
    cdef object _test

    def __init__(self, test):
        Op.__init__(self, fused=True)
        self._test = test

    cpdef bint may_match_node(self, Node node, WorkingGraph graph) except -1:
        return self._test(node, graph)
