"""Comparing with TFLite Micro, and with what a board wrote or printed."""

import numpy as np
import pytest

from onetui import load
from onetui.compare import runtimes
from onetui.formats.printed_numbers import read_printed
from onetui.ir import Builder, DType, Quantization, TensorType, constant
from support import built, model_of
from support.commanding import assert_refused, onetui

INPUT = np.random.default_rng(1).integers(-128, 128, (50, 8), np.int8)


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    """Two dense layers whose results have one size, and on which the arithmetics disagree."""
    b, rng = Builder(), np.random.default_rng(0)
    x = b.input(TensorType(DType.I8, INPUT.shape, Quantization(0.02, 1)), "features")
    for scale in (0.001, 0.0001):
        weights = constant(rng.integers(-2, 3, (8, x.dims[1]), np.int8), Quantization(0.0117))
        bias = constant(np.zeros(8, np.int32), Quantization(np.float32(x.scale) * 0.0117))
        x = b.fully_connected(x, weights, bias, quant=Quantization(scale, -3))
    built(b, x).save(path := tmp_path_factory.mktemp("board") / "dense.tflite")
    return path


def board(path, arithmetic="tflite-micro"):
    """Returns each layer's result."""
    model = load(path)
    run = model.run({"features": INPUT}, arithmetic=arithmetic)
    return [run[str(node.output)] for node in model.module.main.nodes]


def compared(path, against, *flags):
    result = onetui("compare", path, "--against", against, *flags, "--json")
    return result.status, result.json


def printed(array):
    return ", ".join(map(str, array.flat))


def test_the_real_runtime_gives_the_bits_of_its_arithmetic(dense):
    pytest.importorskip("tflite_micro")
    _, found = compared(dense, "tflite-micro", "--arithmetic", "tflite-micro")
    assert (found["verdict"]["outcome"], len(found["pairs"])) == ("identical", 3)
    assert compared(dense, "tflite-micro")[1]["explained_by"] == ["tflite-micro"]


def test_a_refusal_gives_the_runtime_s_own_reason(tmp_path):
    pytest.importorskip("tflite_micro")
    text = "graph(%x: f32[4]) {\n %y = sign %x\n return %y\n}"
    model_of(text).save(path := tmp_path / "sign.tflite")
    assert_refused("compare", path, "--against", "tflite-micro", saying="SIGN")


def test_a_file_for_the_target_is_verified_on_it(dense, tmp_path):
    pytest.importorskip("tflite_micro")
    result = onetui("convert", dense, tmp_path / "out.tflite", "--target", "tflite-micro", "--json")
    outcomes = {each["check"]: each["outcome"] for each in result.json["checks"]}
    assert outcomes["the new file on TFLite Micro"] == "identical"
    assert "the new file on LiteRT" not in outcomes


def test_an_open_batch_is_verified_at_the_size_in_the_file(tmp_path):
    pytest.importorskip("tflite_micro")
    text = "graph(%x: f32[?,4]) {\n %y = relu %x\n return %y\n}"
    model_of(text).save(path := tmp_path / "open.tflite")
    result = onetui("convert", path, tmp_path / "out.tflite", "--target", "tflite-micro", "--json")
    assert (result.status, result.json["checks"][-1]["outcome"]) == (0, "identical")


def test_without_the_runtime_the_install_command_is_given(dense, tmp_path, monkeypatch):
    absent = runtimes.RUNTIMES["tflite-micro"]._replace(package="absent")
    monkeypatch.setitem(runtimes.RUNTIMES, "tflite-micro", absent)
    assert_refused("compare", dense, "--against", "tflite-micro", saying="pip install tflite-micro")
    status, out, _ = onetui("convert", dense, tmp_path / "out.tflite", "--target", "tflite-micro")
    assert (status, "pip install tflite-micro" in out) == (0, True)


@pytest.mark.parametrize("names", [("input", "output"), ("a", "b"), ("9", "10")])
def test_files_pair_by_size_and_order_and_name_the_arithmetic(dense, tmp_path, names):
    INPUT.tofile(tmp_path / f"{names[0]}.bin")
    board(dense)[-1].tofile(tmp_path / f"{names[1]}.bin")
    status, found = compared(dense, tmp_path)
    assert (status, found["explained_by"]) == (0, ["tflite-micro"])
    assert [pair["b"]["name"] for pair in found["pairs"]] == list(names)
    assert "--arithmetic tflite-micro" in found["verdict"]["detail"]
    _, found = compared(dense, tmp_path, "--arithmetic", "tflite-micro")
    assert (found["verdict"]["outcome"], found["explained_by"]) == ("identical", [])


def test_layers_pair_in_the_order_of_their_numbers(dense, tmp_path):
    INPUT.tofile(tmp_path / "input.bin")
    for number, array in zip((9, 10), board(dense, "reference"), strict=True):
        array.tofile(tmp_path / f"layer{number}.bin")
    _, found = compared(dense, tmp_path)
    assert (found["verdict"]["outcome"], len(found["pairs"])) == ("identical", 3)


def test_no_arithmetic_explains_a_fault(dense, tmp_path):
    np.savez(path := tmp_path / "board.npz", input=INPUT, output=board(dense)[-1][::-1])
    status, found = compared(dense, path)
    assert (status, found["explained_by"]) == (1, [])
    assert "No other arithmetic (xnnpack, tflite-micro) explains it" in found["verdict"]["detail"]


def test_a_serial_log(dense, tmp_path):
    output = load(dense).module.main.outputs[0]
    real = (board(dense)[-1].astype(int) - output.zero_point) * output.scale
    lines = ["boot: cpu0 ready", "Arena used: 1234", "Input tensor:"]
    lines += [" ".join(f"0x{byte:02X}" for byte in row) for row in INPUT.view(np.uint8)]
    lines += [f"\x1b[0;32moutput[{i}] = {number:f}\x1b[0m" for i, number in enumerate(real.flat)]
    (path := tmp_path / "serial port.LOG").write_bytes(
        b"\xff\x00\r\n" + "\r\n".join(lines).encode()
    )
    status, found = compared(dense, path)
    assert (status, found["explained_by"], len(found["pairs"])) == (0, ["tflite-micro"], 2)


@pytest.mark.parametrize(
    ("text", "arrays"),
    [
        ("\ufeff1, 2,\r\n-3\r\n", {"log": [1, 2, -3]}),
        ("ready\n1 2\ndone\n3", {"log": [1, 2]}),
        ("10:01:02.345 -> y = [0.5, 1e1]\ny = [7, 8]", {"y": [0.5, 10]}),
        ("Identity:0: {1; 2}\nout[1]: 3 4", {"Identity:0": [1, 2], "out[1]": [3, 4]}),
        ("x_value: 0.5, y_value: 1\nx_value: 2, y_value: 3", {"x_value": [0.5], "y_value": [1]}),
        ("y[0]=1\ny[1]=2\ny[0]=3\ny[1]=4", {"y": [1, 2]}),
    ],
)
def test_printed_numbers(tmp_path, text, arrays):
    (path := tmp_path / "log.txt").write_text(text, encoding="utf-8")
    assert {label: array.tolist() for label, array in read_printed(path).items()} == arrays


def test_numbers_that_do_not_fit_are_refused(dense, tmp_path):
    path = tmp_path / "log.txt"
    for text, saying in (
        (f"input: {printed(INPUT[1:])}", "it has 392 numbers, but the model takes i8[50,8]"),
        (f"input: {printed(INPUT.astype(int) * 2)}", "its numbers span -256 to 254"),
        ("features: 1 2", "it has 2 numbers, but features is i8[50,8]"),
        ("hello", "holds no tensors"),
    ):
        path.write_text(text)
        assert_refused("compare", dense, "--against", path, saying=saying)
