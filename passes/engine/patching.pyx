# cython: nonecheck=True
"""Turns what a rule returned into a patch, or declines it. Nothing is changed here.

A rule returns one value for each result of the root. Usually that is the result of a new node. It
then takes over the old result's id and name, and no consumer has to change. If the value existed
already, or is a constant, each consumer is replaced by a copy that reads it. A model's output must
keep its name, so there the existing value is renamed instead. Last, the root is removed together
with every node that was computed for it alone.
"""

from operator import itemgetter

from onetui.ir import Error
from onetui.ir.inference import refined
from onetui.ir.traversal import needed_nodes
from onetui.passes.engine.change import Change
from onetui.passes.engine.match import Declined
from onetui.passes.engine.working import Patch

from onetui.ir.nodes cimport Node, Value, new_value
from onetui.ir.tensor_type cimport TensorType
from onetui.passes.engine.working_graph cimport WorkingGraph, is_before

cdef object _key_of_placed = itemgetter(0)


def to_change(match, results, numbering, bint reshapes=False):
    cdef WorkingGraph graph = match.graph
    cdef Node root = match.root, node
    cdef Value value
    for value in root.outputs[len(results):]:
        if graph.is_consumed(value):
            raise Error(f"it returned {len(results)} values for the results of {root}")
    cdef list pairs = list(zip(root.outputs, results))
    cdef list built = _built(match, results)
    cdef dict inner = {}, outer = {}
    _find_substitutions(graph, pairs, built, reshapes, inner, outer)

    numbering.forget()
    built = [numbering.node(_substituted(node, inner)) for node in built]
    replacements = [numbering.value(inner.get(new.id, new)) for _, new in pairs]
    outer = {id: numbering.value(value) for id, value in outer.items()}
    cdef tuple key = graph.key_of[root]
    _check_order(graph, key, built, replacements)

    cdef dict rewired = _rewired(graph, root, pairs, outer)
    cdef list placed = [_substituted(node, outer) for node in built]
    cdef tuple outputs = _outputs(graph, pairs, outer)
    cdef set dead = _orphans(graph, root, rewired, placed, outputs)
    keys = [key] if len(placed) == 1 else [key + (index,) for index in range(len(placed))]
    added = list(zip(keys, placed))
    added += [(graph.key_of[old], new) for old, new in rewired.items() if old not in dead]
    removed = [(graph.key_of[node], node) for node in dead.union(rewired)]
    before, after = (graph.inputs, graph.outputs), (graph.inputs, outputs)
    patch = Patch(graph.id, in_order(removed), in_order(added), before, after)
    matched = tuple(sorted(set(match.nodes), key=graph.key_of.__getitem__))
    replaced = tuple(zip(root.outputs, replacements))
    return Change(patch, matched, root, tuple(built), tuple(rewired.items()), replaced)


cpdef tuple in_order(placed):
    return tuple(sorted(placed, key=_key_of_placed))


cdef list _built(match, results):
    """Returns the new nodes that count. In ONNX, the last one takes the root's name."""
    cdef Node node
    cdef list built = needed_nodes(match.build.nodes, results) if match.build.nodes else []
    built = [_inheriting(node, match.nodes) for node in built]
    if built and built[-1].is_onnx and not any([node.name for node in built]):
        node = built[-1]
        built[-1] = _labelled(node, match.root.name, node.metadata, node.origin)
    return built


cdef Node _inheriting(Node node, matched):
    """Gives a new node the place in the source of a matched op of its kind, or else the root's."""
    if node.metadata or node.origin:
        return node
    old = ([each for each in matched if each.op == node.op] or matched)[0]
    if not (old.metadata or old.file_name):
        return node
    return _labelled(node, node.name, old.metadata, old.file_name)


cdef Node _labelled(Node node, name, metadata, origin):
    inputs, outputs = node.inputs, node.outputs
    return Node(node.op, inputs, outputs, node.attrs, name, node.version, metadata, origin)


cdef _find_substitutions(
    WorkingGraph graph, list pairs, list built, bint reshapes, dict inner, dict outer
):
    """Fills two maps from value id to new value: for the new nodes, and for all other nodes.

    A new result takes over the old one's id and name, so its consumers need not change.
    """
    cdef Value old, new, successor
    cdef TensorType type
    cdef set built_ids = {value.id for node in built for value in node.outputs}
    for old, new in pairs:
        if new.id == old.id:
            raise Error(f"it returned {old} as its own replacement")
        type = old.type.with_shape(new.type.shape) if reshapes else refined(old.type, new.type)
        successor = old if type.shape == old.type.shape else old.with_type(type)
        if new.constant is not None and (new.id < 0 or graph.is_output(old)):
            outer[old.id] = new_value(old.id, type, old.name, new.constant, False, None)
        elif new.id in built_ids and new.id not in inner:
            inner[new.id] = successor
            if successor is not old:
                outer[old.id] = successor
        elif not graph.is_output(old):
            outer[old.id] = inner.get(new.id, new)
        elif graph.producer(new) is not None and not graph.is_output(new) and new.id not in outer:
            outer[new.id] = successor  # an output keeps its name, so the earlier value takes it
            if successor is not old:
                outer[old.id] = successor
        else:
            raise Declined(f"{old} is an output of the model, so some op has to write it")


cdef tuple _replaced(tuple values, dict by_id):
    cdef Value value
    return tuple([None if value is None else by_id.get(value.id, value) for value in values])


cdef Node _substituted(Node node, dict by_id):
    if not by_id:
        return node
    inputs, outputs = _replaced(node.inputs, by_id), _replaced(node.outputs, by_id)
    is_same = inputs == node.inputs and outputs == node.outputs
    return node if is_same else node.with_values(inputs, outputs)


cdef dict _rewired(WorkingGraph graph, Node root, list pairs, dict outer):
    """Returns each op that reads or writes a substituted value, with its new form."""
    cdef dict rewired = {}
    cdef dict values = {value.id: value for pair in pairs for value in pair}
    for id in outer:
        for node in [*graph.consumers(values[id]), graph.producer(values[id])]:
            if node is not None and node is not root and node not in rewired:
                rewired[node] = _substituted(node, outer)
    return rewired


cdef tuple _outputs(WorkingGraph graph, list pairs, dict outer):
    for pair in pairs:
        for value in pair:
            if value.id in outer and graph.is_output(value):
                return _replaced(graph.outputs, outer)
    return graph.outputs


cdef _check_order(WorkingGraph graph, tuple key, list built, list results):
    cdef Node node
    cdef set defined = {value.id for value in graph.inputs}
    for node in built:
        _check_defined(graph, key, node.operands, defined)
        defined.update([value.id for value in node.outputs])
    _check_defined(graph, key, results, defined)


cdef _check_defined(WorkingGraph graph, tuple key, values, set defined):
    cdef Value value
    for value in values:
        if value.id in defined or value.constant is not None or value.variable:
            continue
        producer = graph.producer(value)
        if producer is None or not is_before(graph.key_of[producer], key):
            raise Declined(f"{value} is not computed before this op")


cdef set _orphans(WorkingGraph graph, Node root, dict rewired, list built, tuple outputs):
    """Returns the root, and every node that was computed only for it."""
    cdef Node node
    cdef Value value
    cdef set dead = {root}, still_read = set()
    for node in [*built, *rewired.values()]:
        for value in node.operands:
            still_read.add(value.id)
    if outputs is not graph.outputs:
        still_read.update([value.id for value in outputs])
    cdef list pending = list(root.operands)
    while pending:
        node = graph.producer(pending.pop())
        if node is None or node in dead or not node.has_no_effect():
            continue
        if not _is_read(graph, rewired.get(node, node), still_read, dead):
            dead.add(node)
            pending.extend(node.operands)
    return dead


cdef bint _is_read(WorkingGraph graph, Node node, set still_read, set dead) except -1:
    cdef Value value
    for value in node.outputs:
        if value.id in still_read or graph.is_output(value):
            return True
        for consumer in graph.consumers(value):
            if consumer not in dead:
                return True
    return False
