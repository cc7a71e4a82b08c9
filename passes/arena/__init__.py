"""TFLite Micro's arena: what it holds, how large it must be, and how to make it smaller."""

from onetui.passes.arena.layout import Arena, Peak, arena
from onetui.passes.arena.lifetimes import Buffer

__all__ = ["Arena", "Buffer", "Peak", "arena"]
