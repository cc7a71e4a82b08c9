from onetui.ir.nodes cimport Node, Value
from onetui.passes.engine.working_graph cimport WorkingGraph


cdef class Pattern:
    cpdef bint may_match(self, Value value, WorkingGraph graph) except -1
    cpdef bint may_match_node(self, Node node, WorkingGraph graph) except -1
    cpdef match(self, Value value, attempt)
    cpdef match_node(self, Node node, attempt)
