"""One function for each core op, made from its declaration. See docs/api.md.

On arrays a function runs at once. Given a value of a graph, it adds a node to that graph.
__init__.pyi declares the functions for editors and type checkers.
"""

from onetui.ops.functions import op_functions
from onetui.ops.graphs import GraphBuilder, constant, graph, name_scope

globals().update(op_functions())
__all__ = ["GraphBuilder", "constant", "graph", "name_scope"]
__all__ += op_functions()
