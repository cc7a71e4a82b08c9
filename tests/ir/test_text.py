"""The text form reads back what it prints."""

import re
from pathlib import Path

import numpy as np
import pytest

import onetui
from onetui.ir import DType, Dynamic, Graph, Module, Node, Quantization, TensorType, Value
from onetui.ir.quantization import dequantize
from onetui.ir.text import parse, to_text
from support import model_of

F32 = TensorType(DType.F32, (2,))
AWKWARD = [
    "a b", 'q"uo\\te', "new\nline\r", "\x1b[31m", "名前\u2028", "\udcff", "#", "%1", "...",
    "_", "b",
    "true", "nan", "f32", "return", "graph", "variable", "base64", "onetui-ir", "1", "[", "\\x41",
]  # fmt: skip


def through_text(module):
    text = to_text(module, weights=True)
    assert text.replace("\n", "").isprintable()
    back = parse(text)
    assert to_text(back, weights=True) == text
    return back


def module_of(attrs=(), type=F32):
    x, y = Value(0, type), Value(1, type)
    return Module((Graph((x,), (Node("custom.A", (x,), (y,), dict(attrs)),), (y,), id=0),))


def test_version_1_always_opens():
    module = onetui.load(Path(__file__).with_name("version_1.ir")).module
    values, odd = module.main.values, module.main.nodes[2]
    assert values[0].type.shape == (Dynamic("batch", 2), 4) and values[2].variable
    assert values[3].array.tolist() == [[0, 0, 0, 1.5], [-2, 0, 0, 0]]
    assert values[6].type.quant == Quantization([0.5, 0.25], [1, -1], axis=1)
    assert dequantize(values[7].type, values[7].array).tolist() == [-8, 0, 2, 14]
    assert values[8].array.tolist() == [1] * 17 and values[9].array.tolist() == [b"a\n", "é"]
    assert (odd.op, odd["sizes"], odd["options"]) == ("custom.Odd one", (1, (2, 3)), b"\0\1")
    assert odd["callee"] is module.graphs[1] and module.metadata == (("note", b"hi"),)
    through_text(module)


@pytest.mark.parametrize(
    "value",
    [
        True, 0, -(2**63), 1.0, float(np.float32(1e-7)), float("-inf"), "", b"", bytes(range(256)),
        (), ((), (1, 2.5), "a"), *DType, F32, (F32, F32),
        TensorType(DType.I8, None, Quantization(2)),
    ],
    ids=lambda value: repr(value)[:20],
)  # fmt: skip
def test_attributes(value):
    got = through_text(module_of({"a": value, "z": 1})).main.nodes[0]["a"]
    assert got == value and type(got) is type(value)


@pytest.mark.parametrize(
    "array",
    [
        np.float32(-0.0),
        np.float64([0.1, 1e300, np.nan]),
        np.uint32([0xFFC00001]).view(np.float32),
        np.zeros((2, 0), np.int64),
        np.complex64([1j]),
        np.uint64([2**64 - 1]),
        np.arange(40, dtype=np.int16).reshape(2, 20),
    ],
    ids=lambda array: str(array.dtype),
)
def test_array_attributes(array):
    got = through_text(module_of({"a": np.asarray(array)})).main.nodes[0]["a"]
    assert (got.dtype, got.shape, got.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize("name", AWKWARD, ids=ascii)
def test_awkward_names(name):
    x = Value(0, TensorType(DType.F32, (Dynamic(name, 3),)), name)
    nodes = (Node(name, (x,), (), {name: name}, name), Node(name, (), (), {name: name}))
    module = Module((Graph((x,), nodes, (x,), name, 0),), (), ((name, b""),), {name: name})
    back = through_text(module)
    assert (back.main.name, back.main.inputs[0].name, back.main.inputs[0].type) == (
        name,
        name,
        x.type,
    )
    assert [(n.op, n.attrs) for n in back.main.nodes] == [(name, {name: name})] * 2
    assert (back.metadata, back.properties) == (module.metadata, module.properties)


@pytest.mark.parametrize(
    "quant",
    [
        Quantization(0.1, -128),
        Quantization([1, 2], (), axis=1),
        Quantization(minimum=-1, maximum=6),
        Quantization(axis=-1, block=32),
    ],
)
def test_quantizations(quant):
    got = (
        through_text(module_of(type=TensorType(DType.I8, (2, 2), quant))).main.inputs[0].type.quant
    )
    assert got == quant and got.maximum.tolist() == quant.maximum.tolist()


def test_a_broken_graph_reads_back_as_broken():
    x, early, twice = (Value(id, F32) for id in range(3))
    steps = (((early,), (twice,)), ((x,), (early,)), ((x,), (twice,)))
    graph = Graph((x,), tuple(Node("custom.A", *step) for step in steps), (twice,), id=0)
    nodes = through_text(Module((graph,))).main.nodes
    assert [(n.input(0).id, n.output.id) for n in nodes] == [(1, 2), (0, 1), (0, 2)]


def test_elided_data_comes_from_the_module_that_was_printed():
    module = parse("graph() {\n$0: f32[40] = random\nreturn $0\n}")
    text = to_text(module)
    assert "= ..." in text
    assert parse(text, module).main.outputs[0].constant is module.main.outputs[0].constant
    with pytest.raises(onetui.Error, match="line 4: the data was left out"):
        parse(text)


def test_handwritten_text_with_a_bom_and_crlf(tmp_path):
    text = "\ufeffgraph(%x: f32[2,3]) {  # note\n %y = reshape %x, [3,\n 2]\n return %y\n}\n"
    (path := tmp_path / "a.ir").write_bytes(text.replace("\n", "\r\n").encode())
    (result,) = onetui.load(path).module.main.outputs
    assert (result.name, result.dims) == ("y", (3, 2))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%y = reshap %x, [2]", "there is no op reshap; did you mean reshape?"),
        ("%y = reshape %q, [2]", "%q is not defined"),
        ("%y = reshape %x, [3]", "reshape: f32[2] cannot take the shape [3]"),
        ("%x = reshape %x, [2]", "%x is defined twice"),
        ("%y, %z = custom.A %x : f32[2]", "custom.A has 2 results but 1 types"),
        ("%y = custom.A %x body=@7 : f32[2]", "there is no graph @7"),
        (
            "%y = custom.A %x !verison=2 : f32[2]",
            "a node has !version, !name, !metadata and !origin, but no",
        ),
        ("$c: f33[2] = 0", "there is no dtype f33"),
        ("$c: f32[2] = [1,2,3]", "f32[2] needs 2 elements, not 3"),
        ("$c: i32[2] = [1.5,2]", "i32 cannot hold"),
        ("$c: i4[1] = [8]", "i4 cannot hold"),
        ("$c: string[1] = [8]", "a string tensor's elements must be quoted"),
        ("$c: i8[1]{scal=1} = 0", "a quantization has no field scal; did you mean scale?"),
        (
            "$c: f32[2] = sparse order=[0] blocks=[] levels=[[[0,1],[2]]] values=f32[1](1)",
            "an index",
        ),
        ('$c "open: f32[2] = 0', "expected"),
    ],
)
def test_a_mistake_is_reported_with_its_line(line, message):
    with pytest.raises(onetui.Error, match=re.escape(f"line 3: {message}")):
        parse(f"graph(%x: f32[2]) {{\n\n  {line}\n  return %x\n}}")


def test_a_newer_version_is_refused():
    with pytest.raises(onetui.Error, match="version 2, which needs a newer onetui"):
        parse("onetui-ir 2\n")


def test_a_constant_in_place_of_an_operand_keeps_its_quantization():
    line = "%y = dequantize i8[2]{scale=0.5 zero=1}([3,5])"
    assert model_of(f"graph() {{\n  {line}\n  return %y\n}}")().tolist() == [1, 2]
