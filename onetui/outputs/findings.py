"""What a model found in one sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onetui import wording
from onetui.ir import Array, Error
from onetui.outputs.images import InputImage


class Finding(NamedTuple):
    """A class, a detection, a mask, a keypoint or a token. Places are in pixels of the image."""

    number: int
    label: str
    score: float | None  # for a mask, its share of the image; a keypoint may have none
    box: tuple[float, ...] = ()  # left, top, right, bottom
    point: tuple[float, ...] = ()  # x, y
    keypoints: Sequence[Finding] = ()  # of a detection


@dataclass(frozen=True, eq=False)
class Reading:
    """The findings in a run's outputs, and how they were read."""

    kind: str
    origin: str  # what says that the outputs are of this kind
    findings: Sequence[Finding]
    outputs: Sequence[int] = ()  # the positions of those that were read
    assumptions: Sequence[str] = ()
    remarks: Sequence[str] = ()
    threshold: float | None = None
    image: InputImage | None = None
    mask: Array | None = None  # a class number for each pixel of the output
    failure: str = ""  # why the outputs could not be read

    @staticmethod
    def failed(kind: str, origin: str, error: Error) -> Reading:
        return Reading(kind, origin, [], failure=str(error))

    @property
    def title(self) -> str:
        return {"boxes": "detections", "tokens": "next tokens"}.get(self.kind, self.kind)

    def score_text(self, finding: Finding, digits: int = 2) -> str:
        if finding.score is None:
            return ""
        if self.kind == "masks":
            return wording.share(round(finding.score * 1e9), 10**9)
        return f"{finding.score:.{digits}f}"

    def label_text(self, finding: Finding) -> str:
        """A token is quoted, because its spaces matter."""
        is_text = self.kind == "tokens" and finding.label != token_number(finding.number)
        return repr(finding.label) if is_text else finding.label

    def caption(self, finding: Finding, width: int = 24, digits: int = 2) -> str:
        label = wording.shortened(self.label_text(finding), width)
        score = self.score_text(finding, digits)
        gap = ": " if label[-1:].isdigit() else " "
        return f"{label}{gap}{score}" if score else label

    def headline(self, width: int) -> str:
        """Sums it up in a few words, with a label of at most `width` characters."""
        if self.failure:
            return "not readable"
        if not self.findings:
            return f"no {self.title}"
        if self.kind == "keypoints":
            return wording.counted(len(self.findings), "keypoint")
        more = len(self.findings) - 1 if self.image else 0
        return self.caption(self.findings[0], width) + (f" +{more}" if more else "")

    @property
    def source(self) -> str:
        return f"Read as {self.kind}, going by {self.origin}."

    @property
    def notes(self) -> list[str]:
        """The sentences that go with the findings."""
        if self.failure:
            return [f"That failed: {self.failure}."]
        assumed = f"Assumed {'; '.join(self.assumptions)}."
        return [*self.remarks, assumed] if self.assumptions else list(self.remarks)


def token_number(number: int) -> str:
    """Returns the label of a token whose text is not known."""
    return f"token {number}"


def place_text(finding: Finding) -> str:
    """Formats a box as two corners, or a point."""
    numbers = finding.box or finding.point
    pairs = zip(numbers[::2], numbers[1::2], strict=True)
    return " to ".join(f"({x:.0f}, {y:.0f})" for x, y in pairs)
