"""Seeds for the files that go with a model, and the commands that read each kind."""

from __future__ import annotations

import io
import json
import struct
import zipfile
from pathlib import Path

import numpy as np

import onetui
from onetui.samples import sample_file

# In a command, FILE is the case, and HERE is the folder that `write_models` and the samples fill.
_QUANTIZE = "quantize HERE/layers.ir -o HERE/quantized.circle --no-verify"
_AUDIO = ("fixed", "stereo", "pcm", "whisper")
COMMANDS = {
    ".wav": [
        *(f"run HERE/{name}.ir -i FILE" for name in _AUDIO),
        "run HERE/fixed.ir -i FILE --stream --sample-rate 22050",
    ],
    ".csv": [
        "run HERE/layers.ir -i FILE",
        "run HERE/pcm.ir -i FILE --stream",
        "run HERE/tokens.ir -i FILE",
        "run HERE/fixed.ir -i FILE",
        f"{_QUANTIZE} --calibrate FILE --fast",
    ],
    ".txt": [f"run HERE/{name} -i FILE" for name in ("tokens.ir", "layers.ir", "shapes.tflite")],
    ".batch.npz": ["run HERE/layers.ir -i FILE", f"{_QUANTIZE} --calibrate FILE --fast"],
    ".tokenizer.json": ["run HERE/tokens.ir -i text:the-cat,sat --tokenizer FILE"],
    ".plan.npz": [f"{_QUANTIZE} --plan FILE", f"{_QUANTIZE} --plan FILE --calibrate HERE/rows.npy"],
    ".config.json": [f"{_QUANTIZE} --config FILE --calibrate HERE/rows.npy --fast"],
    ".truth.csv": ["eval HERE/shapes.tflite -i HERE/drawings/cross/cross_1.png --truth FILE"],
}

_LAYERS = """graph(%x: f32[1,4]) {
  $w: f32[8,4] = random
  $b: f32[8] = random
  $v: f32[3,8] = random
  %hidden = fully_connected %x, $w, $b act=relu
  %y = fully_connected %hidden, $v
  return %y
}"""
_INPUTS = {
    "fixed": "%x: i8[1,40]{scale=0.008}, %sr: i64[]",
    "stereo": "%x: f32[?,2,?], %length: i64[1]",
    "pcm": "%x: i16[4]",
    "whisper": "%x: f32[1,80,3000]",
    "tokens": "%x: i64[1,seq], %mask: i64[1,total], %past: f32[1,2,past,4]",
}
_ROWS = np.linspace(-1, 1, 24, dtype=np.float32).reshape(6, 4)
_WORDS = ("[UNK]", "[CLS]", "[SEP]", "the", "cat", "s", "##at")
_TOKENIZER = {
    "version": "1.0",
    "truncation": {"direction": "Right", "strategy": "LongestFirst", "stride": 0, "max_length": 6},
    "added_tokens": [],
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
    "model": {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {word: id for id, word in enumerate(_WORDS)},
    },
}
_CONFIG = {
    "default_quantization_dtype": "uint8",
    "default_granularity": "channel",
    "layers": [{"name": "hidden", "dtype": "int16"}, {"names": ["y"], "granularity": "channel"}],
}
_TEXTS = {
    "rows.csv": "a,b,c,d\n0.5,-1,2,3\n4,5e-1,6,7\n1,1,1,1\n0,2,0,2\n",
    "pandas.csv": ';0;1;2;3\r\n0;0,5;"1";2;3\r\n1;4;5;6;7\r\n',
    "column.csv": "1\n2\n3\n4\n",
    "files.txt": 'triangle.png\n"drawings/cross/cross_1.png"\n',
    "sentences.txt": "The cat sat.\n\nthe 3 cats\n",
    "numbers.txt": "1 2 3 4\n4 3 2 1\n",
    "words.tokenizer.json": json.dumps(_TOKENIZER),
    "one.config.json": json.dumps(_CONFIG),
    "names.truth.csv": 'file,label\ncross/cross_1.png,cross\n"a,b.png",2\n',
}


def write_models(folder: Path) -> None:
    (folder / "layers.ir").write_text(_LAYERS)
    (folder / "tokenizer.json").write_text(json.dumps(_TOKENIZER))
    np.save(folder / "rows.npy", _ROWS)
    for name, inputs in _INPUTS.items():
        text = f"graph({inputs}) {{\n  %y = maximum %x, %x\n  return %y\n}}"
        (folder / f"{name}.ir").write_text(text.replace("%x", "%ids") if name == "tokens" else text)


def write_seeds(folder: Path) -> None:
    write_models(folder)
    for name, text in _TEXTS.items():
        (folder / name).write_text(text)
    np.savez(folder / "rows.batch.npz", x=_ROWS)
    layers = onetui.load(folder / "layers.ir")
    for scheme in ("int8", "int16", "dynamic"):
        layers.quantize(folder / "rows.npy", scheme).save_plan(folder / f"{scheme}.plan.npz")
    for encoding, channels, rate, bits in (
        (1, 1, 16000, 16),
        (1, 2, 44100, 24),
        (1, 1, 8000, 8),
        (3, 2, 48000, 32),
        (0xFFFE, 6, 22050, 32),
    ):
        (folder / f"{rate}.wav").write_bytes(_wav(encoding, channels, rate, bits))
    _write_containers(folder, layers)


def _wav(encoding: int, channels: int, rate: int, bits: int) -> bytes:
    frame = channels * bits // 8
    header = struct.pack("<HHIIHH", encoding, channels, rate, rate * frame, frame, bits)
    header += struct.pack("<HHIH14x", 22, bits, 0, 1) if encoding == 0xFFFE else b""
    data = np.sin(np.arange(40 * frame), dtype=np.float32).tobytes()
    chunks = ((b"fmt ", header), (b"LIST", b"INFO"), (b"data", data))
    body = b"WAVE" + b"".join(name + struct.pack("<I", len(part)) + part for name, part in chunks)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _write_containers(folder: Path, model: onetui.Model) -> None:
    """Writes C arrays and bundles."""
    model.save(folder / "layers.cc")
    model.save(folder / "layers.tflite")
    data = (folder / "layers.tflite").read_bytes()
    escaped = "".join(f"\\x{byte:02x}" for byte in data)
    (folder / "string.cc").write_text(f'/* a model */ const char model[] = "{escaped}";')
    words = np.frombuffer(data + bytes(-len(data) % 4), "<u4")
    (folder / "words.cc").write_text(f"uint32_t m[] = {{{', '.join(f'{w}u' for w in words)}}};")
    one = zipped({"model.tflite": data, "labels.txt": b"a\nb\nc"}, zipfile.ZIP_STORED)
    (folder / "one.task").write_bytes(b"\0\0" + one)
    (folder / "nested.task").write_bytes(zipped({"inner.task": one}, zipfile.ZIP_DEFLATED))
    several = {"a.tflite": data, "b": sample_file("nan.tflite").read_bytes()}
    (folder / "several.task").write_bytes(zipped(several, zipfile.ZIP_DEFLATED))


def zipped(files: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return packed.getvalue()
