"""Recipes, the protobuf text that ONE's tflchef and circlechef build models from.

Text <-> the document that TFLite and Circle files decode to <-> a module.
"""

from __future__ import annotations

import itertools
import re
from pathlib import Path

from onetui.formats.files import Chunks, Notify, read_text
from onetui.formats.recipe import chef_limits, grammar, printer
from onetui.formats.recipe.errors import RecipeError
from onetui.formats.recipe.from_document import chef_for, described
from onetui.formats.recipe.to_document import build_document
from onetui.formats.recipe.vocabulary import SCHEMA
from onetui.formats.tflite import arena_plan
from onetui.formats.tflite.reader import to_module
from onetui.formats.tflite.writer import to_document
from onetui.ir import Error, Module, limits
from onetui.ir.errors import LineError


def read(path: Path) -> Module:
    text = grammar.with_extensions(read_text(path))
    limits.check_ops(len(re.findall(r"\boperation\s*\{", text)))  # parsing them would be slow
    recipe, runs = grammar.parse(text)
    properties = {"archive": recipe.archive, "weights_outside": recipe.ext_offset}
    try:
        return to_module(SCHEMA, build_document(recipe, runs), memoryview(b""), properties)
    except RecipeError as mistake:
        raise LineError(mistake.line_in(text), mistake) from mistake
    except (LookupError, ValueError) as error:
        raise Error(f"the recipe is inconsistent ({error})") from error


def encode(module: Module, path: Path, notify: Notify, *, weights: bool = True) -> Chunks:
    """Encodes a recipe. Without `weights`, it has Gaussian fillers instead and no metadata."""
    if not module.roots[0].values:
        raise Error("a recipe needs an operand, and this model has no tensor")
    document = to_document(SCHEMA, module)
    arena_plan.reindex(document, module)
    recipe = described(document, module.properties, weights)
    notices = chef_limits.notices(recipe, chef_for(document))
    for notice in notices:
        notify(notice)
    lines = itertools.chain((f"# {notice}" for notice in notices), printer.lines(recipe))
    return (f"{line}\n".encode() for line in lines)
