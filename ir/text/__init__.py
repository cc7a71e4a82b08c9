"""The IR's text form, described in docs/ir.md."""

from onetui.ir.text.parser import parse
from onetui.ir.text.printer import to_text

__all__ = ["parse", "to_text"]
