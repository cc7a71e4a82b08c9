"""Small models that show what their inputs were given, and the files to give them."""

import json
import struct
from pathlib import Path

import numpy as np

from onetui.formats.datasets import DataSet
from onetui.formats.input_specs import InputSpec
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings

WORDS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "the", "cat", "sat", "down"]


def echo(**types):
    """Writes a model that returns its inputs."""
    inputs = ", ".join(f"%{name}: {type}" for name, type in types.items())
    results = ", ".join(f"%{name}" for name in types)
    Path("echo.ir").write_text(f"graph({inputs}) {{\n  return {results}\n}}")
    return Path("echo.ir")


def opened(model, *given, **settings):
    data = DataSet(tuple(InputSpec.parse(str(each)) for each in given))
    return LoadedModel.open(Settings(model, data, **settings))


def read(model, *given, **settings):
    """Returns each input's array by name, and the description of them all."""
    loaded = opened(model, *given, **settings)
    return {each.value.name: each.array for each in loaded.inputs}, loaded.inputs_description


def wav_bytes(samples, rate=16000, encoding="i16", extensible=False):
    """`samples` is [time] or [time, channels], from -1 to 1."""
    samples = np.asarray(samples, np.float64).reshape(len(samples), -1)
    bits, channels = int(encoding[1:]), samples.shape[1]
    if encoding[0] == "f":
        tag, data = 3, samples.astype(f"<f{bits // 8}").tobytes()
    else:
        whole = np.rint(samples * 2 ** (bits - 1)).astype("<i8") + (128 if bits == 8 else 0)
        tag, data = 1, whole.reshape(-1, 1).view(np.uint8)[:, : bits // 8].tobytes()
    frame = channels * bits // 8
    header = struct.pack(
        "<HHIIHH", 0xFFFE if extensible else tag, channels, rate, rate * frame, frame, bits
    )
    if extensible:
        header += struct.pack("<HHIH14x", 22, bits, 0, tag)
    chunks = [(b"JUNK", b"odd"), (b"fmt ", header), (b"data", data), (b"LIST", b"INFO")]
    body = b"".join(
        name + struct.pack("<I", len(part)) + part + bytes(len(part) % 2) for name, part in chunks
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def wav(samples, *arguments, name="a.wav", **options):
    Path(name).write_bytes(wav_bytes(samples, *arguments, **options))
    return name


def tokenizer_json():
    """A tokenizer of `WORDS` that, like many real ones, pads and truncates by itself."""
    padding = {"direction": "Right", "pad_id": 1, "pad_type_id": 0, "pad_token": "[PAD]"}
    truncation = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
    return json.dumps(
        {
            "version": "1.0",
            "padding": padding | {"strategy": {"Fixed": 12}, "pad_to_multiple_of": None},
            "truncation": truncation | {"max_length": 12},
            "added_tokens": [],
            "normalizer": {"type": "Lowercase"},
            "pre_tokenizer": {"type": "Whitespace"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
            "decoder": None,
            "model": {
                "type": "WordLevel",
                "unk_token": "[UNK]",
                "vocab": {word: id for id, word in enumerate(WORDS)},
            },
        }
    )
