"""CSV tables and typed lists are read as arrays."""

from pathlib import Path

import pytest

from support.commanding import assert_refused, onetui
from support.inputs import echo, opened, read

TABLE = [[1.5, -2], [3, 4], [5, 60]]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, name="my table.CSV"):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n3,4\n5,6e1",
        '\ufeff"x","y"\r\n"1.5", -2,\r\n3,4,\r\n\r\n5,60,\r\n,,\r\n',
        "Readings\nx;y\n1,5;-2\n3;4\n5;60\n",
        "# x y\n 1.5  -2\n 3 4\n 5 60\n",
        "1.5\t-2\n3\t4\n5\t60\n",
        ",0,1\n0,1.5,-2\n1,3,4\n2,5,60\n",
        "0,1\n1.5,-2.0\n3.0,4.0\n5.0,60.0\n",
        "1.5\n-2\n3\n4\n5\n60\n",
    ],
)
def test_a_table_as_programs_write_it(text):
    assert read(echo(x="f32[1,3,2]"), table(text))[0]["x"].tolist() == [TABLE]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    ("type", "samples"),
    [("f32[1,2]", [[row] for row in TABLE]), ("f32[?,2]", [TABLE]), ("f32[1,?,2]", [[TABLE]])],
)
def test_rows_are_samples_unless_the_input_takes_them_all(type, samples, name):
    loaded = opened(echo(x=type), table("1.5,-2\n3,4\n5,60", name))
    assert [each.arrays[0].tolist() for each in loaded.each_sample()] == samples


@pytest.mark.parametrize("given", ["1.5,-2,3,4,5,60", "1.5 -2 3 4 5 60", str(TABLE), f"x={TABLE}"])
def test_a_typed_list(given):
    assert read(echo(x="f32[1,3,2]"), given)[0]["x"].tolist() == [TABLE]


def test_a_quantized_input_says_how_it_took_the_numbers():
    model = echo(x="i8[2]{scale=0.5 zero=1}")
    for given, stored, how in (("2,3", [2, 3], "as quantized"), ("2,3.5", [5, 8], "from real")):
        arrays, description = read(model, given)
        assert arrays["x"].tolist() == stored and how in description


def test_a_long_table_is_a_signal():
    flags = ("-i", table("1.5,-2\n3,4\n5,60"), "--hop", 1, "--json")
    frames = onetui("run", echo(x="f32[1,2,2]"), *flags).json["outputs"][0]["elements"]
    assert frames == [[TABLE[:2]], [TABLE[1:]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5,6", "2 rows of 3 numbers, but the input x is f32[1,3,2]"),
        ("1,2\n3\n", "row 2 has 1 numbers"),
        ("x,y\n1,2\n,4\n", "line 3: an empty cell is not a number"),
        ("1,cat\n", "line 1: cat is not a number"),
        ("x,y\n#DIV/0!,2\n3,4\n", "line 2: #DIV/0! is not a number"),
        ("1,500\t2\n", "1,500 is not a number"),
        ("x,y\n", "no numbers"),
    ],
)
def test_mistakes_are_named(text, message):
    assert_refused("run", echo(x="f32[1,3,2]"), "-i", table(text), saying=message)
