# cython: nonecheck=True
"""The one mutable form of a graph: what the engine rewrites and a history replays."""

from onetui.ir import Graph

cimport cython

from onetui.ir.nodes cimport Node, Value


@cython.final
cdef class WorkingGraph:
    def __init__(self, graph, bint is_main=False):
        self.id, self.name, self.is_main = graph.id, graph.name, is_main
        self.inputs, self.outputs = tuple(graph.inputs), tuple(graph.outputs)
        self._output_ids = {value.id for value in graph.outputs}
        self.nodes = list(graph.nodes)
        self.keys = [(index,) for index in range(len(self.nodes))]
        self.key_of, self.callers, self.known = {}, {}, {}
        self._producers, self._consumers, self._by_op = {}, {}, {}
        for index in range(len(self.nodes)):
            self._link(self.keys[index], self.nodes[index])
        self._snapshot = graph

    cpdef Node producer(self, Value value):
        return self._producers.get(value.id)

    cpdef consumers(self, Value value):
        return self._consumers.get(value.id, ())

    cpdef bint is_output(self, Value value) except -1:
        return value.id in self._output_ids

    cpdef bint is_consumed(self, Value value) except -1:
        return len(self.consumers(value)) > 0 or self.is_output(value)

    def with_ops(self, ops):
        return [node for op in ops for node in self._by_op.get(op, ())]

    cpdef bint has_any(self, ops) except -1:
        for op, nodes in self._by_op.items():
            if nodes and op in ops:
                return True
        return False

    @property
    def has_onnx_op(self):
        for op, nodes in self._by_op.items():
            if nodes and op.startswith("onnx."):
                return True
        return False

    def callees(self):
        if self._callees is None:
            self._callees = sorted([
                (callee.id, node.is_onnx and "V" in [v.dtype.kind for v in node.operands])
                for node in self.callers
                for callee in node.graphs
            ])
        return self._callees

    cpdef Py_ssize_t index(self, tuple key) except -1:
        cdef Py_ssize_t low = 0, high = len(self.keys), middle
        while low < high:
            middle = (low + high) // 2
            if is_before(self.keys[middle], key):
                low = middle + 1
            else:
                high = middle
        return low

    def snapshot(self):
        if self._snapshot is None:
            self._snapshot = Graph(self.inputs, tuple(self.nodes), self.outputs, self.name, self.id)
            if not self.callers:  # saves a look at every node at each step
                vars(self._snapshot)["callees"] = ()
        return self._snapshot

    def apply(self, patch):
        if self.known:
            self._forget_known([node for _, node in patch.removed])
        cdef set vacant = set()  # a new node with one of these keys moves no other
        for key, node in patch.removed:
            self._unlink(node)
            vacant.add(key)
        for key, node in patch.added:
            index = self.index(key)
            if key in vacant:
                vacant.remove(key)
                self.nodes[index] = node
            else:
                self.keys.insert(index, key)
                self.nodes.insert(index, node)
            self._link(key, node)
        for key in vacant:
            index = self.index(key)
            del self.keys[index], self.nodes[index]
        inputs, outputs = patch.after
        if outputs is not self.outputs:
            self._output_ids = {value.id for value in outputs}
        self.inputs, self.outputs = inputs, outputs
        self._snapshot = self._callees = None

    cdef _forget_known(self, list nodes):
        """Forgets what is known of these nodes' results, and all that was derived from it."""
        cdef Value value
        while nodes:
            for value in (<Node?>nodes.pop()).outputs:
                if value.id in self.known:
                    del self.known[value.id]
                    nodes.extend(self.consumers(value))

    cdef _link(self, tuple key, Node node):
        cdef Value value
        self.key_of[node] = key
        _group(self._by_op, node.op)[node] = None
        if node.graphs:
            self.callers[node] = None
        for value in node.outputs:
            self._producers[value.id] = node
        for value in node.operands:
            _group(self._consumers, value.id)[node] = None

    cdef _unlink(self, Node node):
        cdef Value value
        del self.key_of[node], self._by_op[node.op][node]
        self.callers.pop(node, None)
        for value in node.outputs:
            self._producers.pop(value.id, None)
        for value in node.operands:
            _group(self._consumers, value.id).pop(node, None)


cdef dict _group(dict groups, key):
    found = groups.get(key)
    if found is None:
        found = groups[key] = {}
    return found


cdef bint is_before(tuple a, tuple b) except -1:
    """Compares two keys, which mostly differ in their first number."""
    if a and b and <Py_ssize_t>a[0] != <Py_ssize_t>b[0]:
        return <Py_ssize_t>a[0] < <Py_ssize_t>b[0]
    return a < b
