"""Ops that turn text into features."""

from __future__ import annotations

from onetui.ir.declaration import OneOf, always, op
from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node
from onetui.ir.types import Shape


@op(
    "skip_gram",
    "sentence:string",
    "Lists a sentence's runs of ngram_size words, with up to max_skip_size skipped between two.",
    "a b c → a b, a c, b c",
    attrs={"ngram_size": 2, "max_skip_size": 0, "include_all_ngrams": False},
)
def skip_gram(node: Node) -> Shape:
    require(node.input(0).type.size > 0, "there is no sentence")
    return (Dynamic(),)


@op(
    "lsh_projection",
    "seeds:floating input:number|bool|string weights?:floating",
    "Hashes the input's rows into one bit per seed: alone (dense), or packed by row (sparse).",
    "bit = Σ weights[i]·hash(seed, x[i]) > 0",
    attrs={"type": OneOf("dense", "sparse")},
    result=always(DType.I32),
)
def lsh_projection(node: Node) -> Shape:
    functions, bits = dims_of_rank(node.input(0), 2, "seeds")
    require(bits <= 32, "a hash function can have at most 32 bits")
    rows, weights = node.input(1).dims[:1], node.optional(2)
    require(rows and rows[0], "the input needs at least one row")
    require(weights is None or weights.dims == rows, "each row needs one weight")
    return (functions if node["type"] == "sparse" else functions * bits,)
