"""A place where a model is to run: which ops, types and ranks it takes, and why not."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Module, Node
from onetui.ir.declaration import Expansion


class Target:
    """The base target accepts everything, as onetui's own text format does."""

    name = "onetui"
    runtime: str | None = None  # the runtime that written files are verified on

    def format_refusal(self, node: Node) -> str | None:
        """Returns why the target's file format cannot hold a node, or None if it can."""
        return None

    def runtime_refusal(self, node: Node) -> str | None:
        """Returns why the runtime would not run a node that the format can hold."""
        return None

    def refusal(self, node: Node) -> str | None:
        return self.format_refusal(node) or self.runtime_refusal(node)

    def module_refusal(self, module: Module) -> str | None:
        """Returns why the runtime would not run a module's file, whatever its nodes are."""
        return None

    def decomposition(self, node: Node) -> Expansion | None:
        """Returns simpler ops for a node that the target refuses, if there are any."""
        return node.decl.expand if node.decl else None

    def legalizing_passes(self, refused: Sequence[Node]) -> list[str]:
        """Returns the names of the passes that rewrite such nodes."""
        return []
