"""What the decoders of every kind of output share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onetui.formats.inputs import ModelInput
from onetui.ir import Array, Error
from onetui.outputs.findings import Finding, Reading
from onetui.outputs.images import InputImage
from onetui.outputs.label_sets import LabelSet
from onetui.outputs.meaning import Meaning
from onetui.tensors.regions import Tensor

# Normalized coordinates may reach past the image, but not this far.
_LARGEST_NORMALIZED = 4


class NotFinite(Error):
    """An output holds values that no decoder can use. That is a result, not the user's mistake."""


@dataclass(frozen=True)
class Labels:
    """Names classes when called. One without a name gets a noun and its number."""

    names: Sequence[str]
    noun: str
    first: int  # the number of the first name

    def __call__(self, number: int) -> str:
        index = number - self.first
        return self.names[index] if 0 <= index < len(self.names) else f"{self.noun} {number}"


class Decoder:
    """One run's outputs. It records every choice that neither the file nor the user made."""

    def __init__(
        self,
        meaning: Meaning,
        outputs: Sequence[Tensor],
        inputs: Sequence[ModelInput],
        tokenizer: Path | None,
    ) -> None:
        self.meaning, self.options = meaning, meaning.spec.options
        self.outputs, self.inputs, self.tokenizer = outputs, inputs, tokenizer
        self.remarks: list[str] = []
        self._assumed_options: dict[str, str] = {}
        self._assumed_labels: list[str] = []
        self._read: list[int] = []
        self._threshold: float | None = None

    def reading(self, findings: Sequence[Finding], mask: Array | None = None) -> Reading:
        options = ",".join(f"{key}={value}" for key, value in self._assumed_options.items())
        kind = self.meaning.spec.kind
        return Reading(
            kind=kind,
            origin=self.meaning.origin,
            findings=findings,
            outputs=self._read,
            assumptions=[
                *([f"--outputs {kind},{options}"] if options else []),
                *self._assumed_labels,
            ],
            remarks=self.remarks,
            threshold=self._threshold,
            image=None if kind in ("classes", "tokens") else self.image,
            mask=mask,
        )

    @functools.cached_property
    def image(self) -> InputImage:
        return InputImage(self.inputs)

    # Options

    def option(self, key: str, assumed: str) -> str:
        """Returns an option's value. If it has none, the user is told that `assumed` was used."""
        return self.options.get(key) or self._assumed_options.setdefault(key, assumed)

    def threshold(self, default: float) -> float:
        self._threshold = float(self.options.get("threshold", default))
        return self._threshold

    def labels(
        self,
        count: int | None,
        usual: Mapping[int, LabelSet],
        noun: str = "class",
        only: str = "object",
        first: int = 0,
    ) -> Labels:
        """Returns the names of the classes: `count` of them if known, from `first` on."""
        names: Sequence[str] = self.meaning.labels(count)
        if not names and (known := usual.get(count or 0)):
            names = known.labels
            self._assumed_labels.append(f"the {count} labels of {known.name} (see --labels)")
        elif not names and count == 1:
            names = [only]
        return Labels(names, noun, first)

    # Tensors

    def take(self, key: str, suits: Callable[[Array], bool], wanted: str) -> Array:
        """Returns the real values of the output that `find` finds."""
        return self.checked(self.find(key, suits, wanted).whole_real())

    def find(self, key: str, suits: Callable[[Array], bool], wanted: str) -> Tensor:
        """Finds the output that an option names, or else the only unread one that `suits`."""
        unread = (i for i in range(len(self.outputs)) if i not in self._read)
        suitable = [i for i in unread if suits(self.outputs[i].array)]
        if key in self.options:
            named = self.meaning.position(self.options[key])
            if named not in suitable:
                raise Error(f"the output {self.options[key]} is not {wanted}")
            suitable = [named]
        if not suitable:
            raise Error(f"no output is {wanted}")
        if len(suitable) > 1:
            raise Error(f"several outputs could be {wanted}; choose one with {key}=NAME")
        self._read += suitable
        return self.outputs[suitable[0]]

    def checked(self, array: Array) -> Array:
        if array.dtype.kind in "Oc":
            raise Error("the output does not hold real numbers")
        if array.dtype.kind in "iub":
            return array
        real = array.astype(np.float32, copy=False)
        if not (real < np.inf).all():  # minus infinity is a valid logit
            raise NotFinite("The output holds a NaN or an infinity.")
        return real

    def first_sample(self, array: Array, rank: int) -> Array:
        """Drops the batch axes, which are those before the last `rank`."""
        batch = array.shape[: max(array.ndim - rank, 0)]
        if not math.prod(batch):
            raise Error("the output's batch is empty")
        remark = f"This is the first of a batch of {math.prod(batch)}."
        if math.prod(batch) > 1 and remark not in self.remarks:
            self.remarks.append(remark)
        return np.asarray(array[(0,) * len(batch)])

    def planes(self, array: Array) -> Array:
        """Returns a map of the image as [rows, columns, channels]."""
        if array.ndim == 2:
            return array[..., None]
        array = self.first_sample(array, 3)
        width, height = self.image.input_size
        # The rows and columns are the two axes whose proportions are most like the input's.
        skews = [
            abs(math.log(array.shape[i] * width / (array.shape[i + 1] * height))) for i in (0, 1)
        ]
        channels = self.options.get("channels") or ("last" if skews[0] < skews[1] else "first")
        if min(skews) > 0.05 or max(skews) < 0.2:
            channels = self.option("channels", channels)
        return array if channels == "last" else np.moveaxis(array, 0, -1)

    def activated(self, scores: Array, assumed: str = "none") -> Array:
        """Applies the activation. `assumed` is the one for scores that have had none."""
        activation = self.options.get("activation", "none")
        is_done = is_distribution if assumed == "softmax" else is_probability
        if assumed != "none" and not is_done(scores):
            activation = self.option("activation", assumed)
        if activation == "sigmoid":
            return np.asarray(1 / (1 + np.exp(-scores.astype(np.float64))))
        if activation == "softmax":
            powers = np.exp(scores.astype(np.float64) - scores.max(-1, keepdims=True))
            return self.checked(powers / powers.sum(-1, keepdims=True))
        return scores

    def units(self, coordinates: Array) -> str:
        is_small = np.abs(coordinates).max(initial=0) <= _LARGEST_NORMALIZED
        return self.option("units", "normalized" if is_small else "pixels")


def is_distribution(scores: Array) -> bool:
    """Whether the scores along the last axis add up to 1, as after a softmax."""
    return is_probability(scores) and bool(np.allclose(scores.sum(-1), 1, atol=0.02))


def is_probability(scores: Array) -> bool:
    """Allows for the rounding of quantized scores."""
    return bool(scores.min(initial=0) >= -0.01 and scores.max(initial=0) <= 1.01)
