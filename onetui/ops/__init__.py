"""One function for each core op, made from its declaration. See docs/api.md.

On arrays a function runs at once. Given a value of a graph, it adds a node to that graph.
__init__.pyi declares the functions for editors and type checkers.
"""

from onetui.ir.errors import did_you_mean
from onetui.ops.functions import op_functions
from onetui.ops.graphs import GraphBuilder, constant, graph, name_scope

globals().update(op_functions())
__all__ = ["GraphBuilder", "constant", "graph", "name_scope"]
__all__ += op_functions()


def __getattr__(name: str) -> object:
    # With `name` set, Python does not add a guess of its own.
    raise AttributeError(f"there is no op {name}{did_you_mean(name, __all__)}", name=name)
