"""The order in which a pass visits ops, and the rules that it tries on each."""

from heapq import heappop, heappush

cimport cython

from onetui.ir.nodes cimport Node, Value
from onetui.passes.engine.pattern cimport Pattern
from onetui.passes.engine.working_graph cimport WorkingGraph, is_before


@cython.final
cdef class Agenda:
    cdef WorkingGraph _graph
    cdef object _rules
    cdef dict _rules_by_op
    cdef list _planned  # last first
    cdef list _again  # a heap
    cdef set _waiting  # an op with many operands is touched by many rewrites
    cdef Py_ssize_t _serial

    def __init__(self, WorkingGraph graph not None, nodes, rules):
        self._graph, self._rules, self._rules_by_op = graph, rules, {}
        self._planned = sorted(nodes, key=graph.key_of.__getitem__, reverse=True)
        self._again, self._waiting = [], set()

    def revisit(self, nodes):
        for node in nodes:
            if node not in self._waiting:
                self._waiting.add(node)
                self._serial += 1
                heappush(self._again, (self._graph.key_of[node], self._serial, node))

    def __iter__(self):
        return self

    def __next__(self):
        cdef Node node
        cdef bint is_again
        cdef dict key_of = self._graph.key_of
        while True:
            while self._planned and self._planned[-1] not in key_of:
                self._planned.pop()
            if not self._planned and not self._again:
                raise StopIteration
            is_again = not self._planned or (
                self._again and is_before(self._again[0][0], key_of[self._planned[-1]])
            )
            if is_again:
                node = heappop(self._again)[2]
                self._waiting.remove(node)
            else:
                node = self._planned.pop()
            if node in key_of:
                rules = self._possible_rules(node)
                may_be_refined = is_again and not _has_static_results(node)
                if rules or may_be_refined:
                    return node, rules, may_be_refined

    cdef list _possible_rules(self, Node node):
        of_op = self._rules_by_op.get(node.op)
        if of_op is None:
            of_op = self._rules_by_op[node.op] = [
                (rule, <Pattern?>rule.pattern)
                for rule in self._rules
                if not rule.root_ops or node.op in rule.root_ops
            ]
        return [
            rule for rule, pattern in of_op if (<Pattern>pattern).may_match_node(node, self._graph)
        ]


cdef bint _has_static_results(Node node) except -1:
    cdef Value value
    for value in node.outputs:
        if not value.type.is_static:
            return False
    return True
