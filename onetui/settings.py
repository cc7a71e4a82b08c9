"""What the user asked for: the flags that the TUI and the commands share."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from onetui.debug.breakpoints import Breakpoint
from onetui.formats import is_model
from onetui.formats.audio_model import AUDIO_CONFIG
from onetui.formats.c_array import is_c_array
from onetui.formats.datasets import DataSet
from onetui.formats.files import beside_model
from onetui.formats.preprocessing import Preprocessing
from onetui.formats.text import TOKENIZER_FILE
from onetui.ir import Error
from onetui.outputs.spec import OutputSpec
from onetui.passes.engine.context import PassContext
from onetui.passes.targets import find_target, target_of
from onetui.passes.targets.onnx import OPSET_OPTION
from onetui.quantize.options import QuantizeOptions
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.tracing.cache import TensorCache

RUNTIME_NAMES = ("litert", "litert-reference", "onnxruntime", "tflite-micro")


def parse_against(text: str) -> str | Path:
    return text if text in RUNTIME_NAMES else Path(text)


@dataclass(frozen=True)
class Branch:
    """Keeps the first `step` rewrites, then runs `passes`: fully, or only on the value `at`."""

    step: int
    passes: str
    at: int | None = None

    def __str__(self) -> str:
        return f"{self.step}:{self.passes}{'' if self.at is None else f'@{self.at}'}"

    @staticmethod
    def parse(text: str) -> Branch:
        if not (parts := re.fullmatch(r"(\d+):([^@]*)(?:@%?(\d+))?", text)):
            raise Error(f"--branch takes STEP:PASSES or STEP:PASS@VALUE, not {text}")
        return Branch(int(parts[1]), parts[2], int(parts[3]) if parts[3] else None)


@dataclass(frozen=True)
class Bookmark:
    """Where the user is, in terms that mostly survive a change to the model."""

    whole_pass: str | None = None  # its name, if the diff is that of a pass
    graph: int = 0
    callers: tuple[tuple[int, ...], ...] = ()  # each a graph, an iteration and its caller's result
    row: str = "op"  # or "input", "output" or "block"
    tensor: str | None = None  # the row's first, such as %12
    name: str = ""
    column: int = 0
    ops_before: int = 0
    ops_run: int = 0


@dataclass(frozen=True)
class Settings:
    """Flags and session files are parsed into this once; nothing later reads their text."""

    model: Path
    data: DataSet = field(default_factory=DataSet)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    passes: tuple[str, ...] = ("O1",)
    signature: str | None = None
    labels: Path | None = None
    outputs: OutputSpec | None = None  # what they are, where the file does not say
    tokenizer: Path | None = None  # if it is not the one beside the model
    model_folder: Path | None = None  # has its configuration files, if `model` is elsewhere
    sample_rate: int | None = None  # of the audio that the model takes
    plugins: tuple[Path, ...] = ()
    branches: tuple[Branch, ...] = ()
    step: int | None = None  # how many rewrites to take
    memory: int | None = None  # bytes for kept tensors and the history's weights
    breakpoints: tuple[Breakpoint, ...] = ()
    other: Path | None = None  # a second model to compare with
    against: str | Path | None = None  # or else a runtime's name, or dumped tensors
    arithmetic: Arithmetic = REFERENCE  # whose rounding the quantized kernels follow
    target: str | None = None  # the name of the device that the model is meant for
    threads: int = 1
    opset: int | None = None  # that ops are raised to ONNX in, if not the default
    quantize: QuantizeOptions = field(default_factory=QuantizeOptions)
    watch: bool = False  # reload when the model or a plug-in changes
    bookmark: Bookmark | None = None

    @property
    def compares(self) -> bool:
        return bool(self.other or self.against)

    @property
    def runs_passes(self) -> bool:
        return bool(self.passes or self.plugins or self.branches)

    @property
    def _folder(self) -> Path | None:
        return self.model_folder or (self.model.absolute().parent if self.model.name else None)

    @property
    def tokenizer_file(self) -> Path | None:
        """The tokenizer that was given, or else the `tokenizer.json` beside the model."""
        return self.tokenizer or beside_model(self._folder, TOKENIZER_FILE)

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.data.pixels, self.tokenizer_file, self.sample_rate, self._folder)

    @property
    def context(self) -> PassContext:
        target = find_target(self.target) if self.target else None
        return PassContext(
            self.arithmetic, target, {OPSET_OPTION: self.opset} if self.opset else {}
        )

    def falling_back_on(self, first: Settings) -> Settings:
        """A model without its own files for text and audio reads them as the `first` model does."""
        rate = self.sample_rate or first.sample_rate
        tokenizer = self.tokenizer_file or first.tokenizer_file
        folder = self._folder if beside_model(self._folder, AUDIO_CONFIG) else first._folder
        return replace(self, sample_rate=rate, tokenizer=tokenizer, model_folder=folder)

    def compared_with(self, text: str) -> Settings:
        """Returns settings that compare with `text`: a model, a runtime, or dumped tensors."""
        if is_model(Path(text)):
            return replace(self, other=Path(text), against=None)
        return replace(self, other=None, against=parse_against(text))

    def writing(self, output: Path | None) -> Settings:
        """Returns settings whose passes know the device, where only the output's name tells it."""
        if output and is_c_array(output) and not self.target:
            return replace(self, target=target_of(output).name)
        return self

    def new_cache(self) -> TensorCache:
        return TensorCache(self.memory, self.arithmetic)

    def command(self) -> str:
        """Returns the command line that gives these settings."""
        return shlex.join(["onetui", *self.arguments()])

    def arguments(self) -> list[str]:
        shapes = [f"{name}={'x'.join(map(str, dims))}" for name, dims in self.shapes.items()]
        flags: dict[str, Sequence[object]] = {
            "--input": self.data.specs,
            "--shape": shapes,
            "--passes": [None if self.passes == ("O1",) else ",".join(self.passes)],
            "--signature": [self.signature],
            "--labels": [self.labels],
            "--outputs": [self.outputs],
            "--tokenizer": [self.tokenizer],
            "--sample-rate": [self.sample_rate],
            "--range": [self.data.pixels],
            "--plugin": self.plugins,
            "--branch": self.branches,
            "--step": [self.step],
            "--break-on": self.breakpoints,
            "--against": [self.against],
            "--arithmetic": [None if self.arithmetic is REFERENCE else self.arithmetic],
            "--opset": [self.opset],
            "--target": [self.target],
            "--threads": [self.threads if self.threads > 1 else None],
            **self.quantize.flags(),
            "--watch": [self.watch or None],
        }
        pairs = ((flag, v) for flag, values in flags.items() for v in values if v is not None)
        models = map(str, filter(None, (self.model, self.other)))
        return [*models, *(str(word) for pair in pairs for word in pair if word is not True)]
