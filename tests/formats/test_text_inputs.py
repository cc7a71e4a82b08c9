"""Text and typed ids fill a language model's inputs."""

import sys
from pathlib import Path

import pytest

from onetui import Text, evaluate, load
from onetui.session import session_file
from support.commanding import assert_refused, onetui
from support.driving import driving
from support.inputs import echo, opened, read, tokenizer_json

pytest.importorskip("tokenizers")

EMBEDDING = """graph(%attention_mask: i32[1,seq], %input_ids: i32[1,seq]) {
  $table: f32[8,4] = random
  $w: f32[2,4] = random
  %words = gather $table, %input_ids
  %mean = mean %words, [1]
  %y = fully_connected %mean, $w
  return %y
}"""


@pytest.fixture(autouse=True)
def beside_a_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tokenizer.json").write_text(tokenizer_json(), "utf-8-sig")


def encoder(length):
    names = ("attention_mask", "token_type_ids", "input_ids", "position_ids")
    return echo(**dict.fromkeys(names, f"i64[batch,{length}]"))


@pytest.mark.parametrize(
    ("length", "given", "ids", "how"),
    [
        ("seq", "text:The cat=sat", [2, 4, 5, 0, 6, 3], '"The cat=sat", 6 tokens'),
        (5, "text:cat", [2, 5, 3, 1, 1], "3 tokens, padded to 5"),
        (3, "text:the cat sat", [2, 4, 3], "5 tokens, truncated to 3"),
        ("seq", "text:" + "cat " * 99, [2, *[5] * 10, 3], "101 tokens, truncated to 12"),
        ("seq", "[2, 7, 3]", [2, 7, 3], "3 tokens"),
        (4, "input_ids=2,7", [2, 7, 1, 1], "padded to 4"),
    ],
    ids=range(6),
)
def test_ids_come_with_their_mask_types_and_positions(length, given, ids, how):
    arrays, description = read(encoder(length), given)
    assert {name: array.tolist() for name, array in arrays.items()} == {
        "input_ids": [ids],
        "attention_mask": [[int(id != 1) for id in ids]],
        "token_type_ids": [[0] * len(ids)],
        "position_ids": [list(range(len(ids)))],
    }
    assert description.endswith(how)


def test_an_input_that_is_given_is_not_filled():
    assert read(encoder("seq"), "4,5", "attention_mask=0,1")[0]["attention_mask"].tolist() == [
        [0, 1]
    ]


@pytest.mark.parametrize(
    ("past", "total", "cached", "mask"),
    [("past", "total", 0, [1, 1]), (3, 5, 3, [0, 0, 0, 1, 1]), (4, 4, 4, [1, 1, 0, 0])],
)
def test_a_cache_is_empty_and_the_mask_hides_it(past, total, cached, mask):
    model = echo(tokens="i32[1,2]", attention_mask=f"i64[1,{total}]", past_0=f"f32[b,8,{past},16]")
    arrays, _ = read(model, "4,5")
    assert arrays["past_0"].shape == (1, 8, cached, 16) and not arrays["past_0"].any()
    assert arrays["attention_mask"].tolist() == [mask]


def test_an_additive_mask_is_causal():
    model = echo(tokens="i32[1,2]", mask="f32[1,1,2,3]", kv_cache_k_0="f32[1,3,4,4]")
    assert (read(model, "4,5")[0]["mask"][0, 0] == 0).tolist() == [[1, 0, 0], [1, 1, 0]]


def test_a_string_input_takes_the_text_itself():
    assert read(echo(x="string[1]"), "text:né")[0]["x"].tolist() == ["né".encode()]


def test_sentences_and_rows_of_ids_are_data_sets():
    Path("lines.txt").write_bytes(b"\xef\xbb\xbfthe cat's\r\n\r\n" + b"x" * 300 + b"\r\n")
    Path("ids.csv").write_text("2,4,5,0,0,3\n2,0,3\n")
    for file in ("lines.txt", "ids.csv"):
        samples = load(encoder("seq")).samples(file)
        assert [each["input_ids"].tolist() for each in samples] == [
            [[2, 4, 5, 0, 0, 3]],
            [[2, 0, 3]],
        ]


def test_the_api_keeps_the_tokenizer_through_quantization():
    Path("tokenizer.json").rename("other.json")
    Path("net.ir").write_text(EMBEDDING)
    Path("lines.txt").write_text("the cat\nsat\nthe cat sat down\n")
    model = load("net.ir", tokenizer="other.json")
    quantized = model.quantize("lines.txt").model
    wanted = model([[1, 1, 1]], [[2, 6, 3]])
    assert (model.run({"input_ids": Text("sat")}).outputs[0] == wanted).all()
    assert quantized.run(Text("sat")).outputs[0] == pytest.approx(wanted, abs=0.03)
    assert evaluate([model, quantized], [Text("sat"), Text("cat")]).models[1].sqnr_db > 20


def test_a_copy_in_another_folder_is_evaluated_with_the_tokenizer_of_the_first_model():
    Path("out").mkdir()
    for path in ("net.ir", "out/net.ir"):
        Path(path).write_text(EMBEDDING)
    assert onetui("eval", "net.ir", "out/net.ir", "--text", "cat").status == 0
    assert evaluate(["net.ir", "out/net.ir"], Text("cat")).models[1].agreement == 1


@pytest.mark.parametrize("given", ["text:a=b, 'c' " + "long " * 20, "input_ids=[4, 5]"])
def test_a_session_keeps_what_was_typed(given):
    settings = opened(encoder("seq"), given, sample_rate=8000).settings
    session_file.save(settings, Path("a.onetui"))
    assert session_file.load(Path("a.onetui")) == settings
    assert onetui("run", "a.onetui").status == 0


def test_mistakes_are_named(monkeypatch):
    model = encoder("seq")
    assert_refused("run", model, "-i", "the cat", saying="use --text")
    assert_refused("run", model, "--text", "a", "--tokenizer", model, saying="not a tokenizer.json")
    Path("tokenizer.json").rename("other.json")
    assert_refused("run", model, "--text", "cat", saying="give --tokenizer FILE")
    assert_refused("run", echo(x="f32[1,4]"), "--text", "cat", saying="holds no token ids")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    flags = ("--text", "a", "--tokenizer", "other.json")
    assert_refused("run", encoder("seq"), *flags, saying="onetui[text]")


async def test_the_tui_takes_words_as_a_text():
    model = echo(input_ids="i64[1,seq]", attention_mask="i64[1,seq]")
    async with driving(opened(model).settings) as screen:
        assert "a text, ids" in await screen.press("i", "enter")
        assert '"a cat", 4 tokens' in await screen.press(*"a cat", "enter")
        assert [a.tolist() for a in screen.state.session.loaded.arrays] == [
            [[2, 0, 5, 3]],
            [[1] * 4],
        ]
