"""Keys that are equal for nodes that compute the same thing."""

import numpy as np

from onetui.ir.dims import TrialSize
from onetui.ir.errors import Error
from onetui.ir.nodes import Callee
from onetui.ir.weights import Constant, digest

cimport cython

from onetui.ir.nodes cimport Node, Value

cdef enum:
    LARGEST_COPIED = 64  # bytes of a constant; a larger one is hashed
    LARGEST_HASHED = 65536  # elements of a constant; a larger one is known by its identity
    LARGEST_SETTING = 64  # elements of a constant that holds sizes or axes


@cython.final
cdef class Structure:
    """A tuple that is hashed only once."""

    cdef tuple parts
    cdef Py_hash_t hash

    def __hash__(self):
        return self.hash

    def __eq__(self, other):
        if not isinstance(other, Structure):
            return False
        cdef tuple mine = self.parts, theirs = (<Structure>other).parts
        if mine is not theirs:
            if mine != theirs:
                return False
            (<Structure>other).parts = mine  # so that these two compare at once from now on
        return True


def structure_of(Node node not None):
    if node.structure is None and operation_of(node) is not None:
        node.structure = _with_results(node.operation, node)
    return node.structure


cpdef operation_of(Node node):
    if node.operation is None and node.has_no_effect():
        try:
            node.operation = _operation(node)
        except Error:
            return None
    return node.operation


cdef Structure _operation(Node node):
    cdef Value value
    cdef dict first_use = {}
    cdef list parts = [node.op, node.version, len(node.inputs), len(node.outputs)]
    for value in node.inputs:
        if value is None:
            parts.append(None)
        else:
            parts.append(first_use.setdefault(value.id, len(first_use)))
            parts.append(value.type)
            parts.append(_data_key(value))
            parts.append(None if value.sizes is None else tuple(value.sizes.flat))
    return _with_attributes(parts, node)


cdef Structure _with_attributes(list parts, Node node):
    for name, attribute in node.attrs.items():
        parts.append(name)
        parts.append(attribute_key(attribute))
    return _hashed(parts)


cdef Structure _with_results(Structure operation, Node node):
    cdef Value value
    cdef list parts = [operation]
    for value in node.outputs:
        parts.append(value.type)
    return _hashed(parts)


cdef Structure _hashed(list parts):
    cdef Structure structure = Structure.__new__(Structure)
    structure.parts = tuple(parts)
    structure.hash = hash(structure.parts)
    return structure


def signature_of(Node node not None):
    if node.signature is None and not node.is_onnx and node.find_decl() is not None:
        try:
            node.signature = _signature(node)
        except (Error, TypeError):  # the latter for an attribute of no valid type
            return None
    return node.signature


cdef Structure _signature(Node node):
    cdef Value value
    for value in node.operands + node.outputs:
        if value.type.quant is not None or _has_trial_size(value.type.shape):
            return None
    traits = node.traits
    cdef bint reads_floats = not (traits.elementwise or traits.weights)
    cdef list parts = [node.op, node.version, len(node.inputs), len(node.outputs)]
    for value in node.inputs:
        if value is None:
            parts.append(None)
            continue
        parts.append(value.type)
        parts.append(value.variable)
        parts.append(value.constant is None)
        if value.sizes is not None:
            parts.append(sizes := tuple(value.sizes.flat))
            if _has_trial_size(sizes):
                return None
        if value.constant is None:
            continue
        kind = value.type.dtype.kind
        if kind == "f" and not reads_floats:
            continue
        if kind not in "fiub" or value.type.size > LARGEST_SETTING:
            return None
        parts.append(value.constant.array.tobytes())
    return _with_results(_with_attributes(parts, node), node)


cdef bint _has_trial_size(tuple dims) except -1:
    """A size that is only being tried equals an int, but stands for a dynamic one."""
    for dim in dims or ():
        if type(dim) is TrialSize:
            return True
    return False


cdef _data_key(Value value):
    if value.variable:
        raise Error("a variable has state")
    data = value.constant
    if data is None or type(data) is not Constant or value.type.size > LARGEST_HASHED:
        return data
    array = data.array
    if array.nbytes > LARGEST_COPIED or array.dtype.hasobject:
        return data.digest
    return array.tobytes()


cpdef attribute_key(attribute):
    if type(attribute) is int or type(attribute) is str:
        return attribute
    if isinstance(attribute, tuple):
        return (tuple, *[attribute_key(each) for each in attribute])
    if isinstance(attribute, (np.ndarray, np.generic)):
        array = np.asarray(attribute)
        if array.nbytes > LARGEST_COPIED or array.dtype.hasobject:
            return digest(array)
        return array.dtype, array.shape, array.tobytes()
    if isinstance(attribute, Callee):
        raise Error("a subgraph has ids of its own")
    return type(attribute), attribute.hex() if isinstance(attribute, float) else attribute
