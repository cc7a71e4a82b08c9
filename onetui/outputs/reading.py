"""From a run's outputs to findings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onetui.formats.inputs import ModelInput
from onetui.ir import Error
from onetui.outputs.boxes import read_boxes
from onetui.outputs.classes import read_classes
from onetui.outputs.decoder import Decoder, NotFinite
from onetui.outputs.findings import Reading
from onetui.outputs.keypoints import read_keypoints
from onetui.outputs.masks import read_masks
from onetui.outputs.meaning import Meaning
from onetui.outputs.tokens import read_tokens
from onetui.tensors.regions import Tensor

_READERS = {
    "classes": read_classes,
    "boxes": read_boxes,
    "masks": read_masks,
    "keypoints": read_keypoints,
    "tokens": read_tokens,
}


def read_outputs(
    meaning: Meaning,
    outputs: Sequence[Tensor],
    inputs: Sequence[ModelInput],
    tokenizer: Path | None = None,
) -> Reading:
    """Raises an Error if the outputs are not what the user said. A wrong guess is only reported."""
    decoder, kind = Decoder(meaning, outputs, inputs, tokenizer), meaning.spec.kind
    try:
        with np.errstate(all="ignore"):
            return _READERS[kind](decoder)
    except NotFinite as error:
        decoder.remarks.append(str(error))
        return decoder.reading([])
    except Error as error:
        if meaning.is_users:
            raise Error(f"the outputs cannot be read as {kind}: {error}") from error
        return Reading.failed(kind, meaning.origin, error)
