"""What `run` says that a model found."""

from __future__ import annotations

from typing import Any

from onetui.cli.output import say
from onetui.ir.text.literals import printable
from onetui.outputs.findings import Finding, Reading, place_text

_LISTED = 40  # the JSON has them all


def say_reading(reading: Reading) -> None:
    findings, image = reading.findings[:_LISTED], reading.image
    if reading.kind != "classes":  # they follow their output's statistics directly
        heading = reading.title
        if image:
            heading += f" in {image.name} ({image.size[0]}x{image.size[1]})"
        if reading.threshold is not None:
            heading += f", threshold {reading.threshold:g}"
        say(heading, bold=True)
    labels = [printable(reading.label_text(finding)) for finding in findings]
    width = max(map(len, labels), default=0)
    for finding, label in zip(findings, labels, strict=True):
        score = reading.score_text(finding, 4)
        say(f"  {score:>8}  {label:{width}}  {place_text(finding)}".rstrip())
    if more := len(reading.findings) - len(findings):
        say(f"  and {more} more, which --json lists")
    if reading.kind != "classes":
        if not findings:
            say("  none")
        say(f"  {reading.source}", dim=True)
    for note in reading.notes:
        say(f"  {note}", fg="yellow")


def reading_json(reading: Reading) -> dict[str, Any]:
    key = "detections" if reading.kind == "boxes" else reading.kind
    score = "share" if reading.kind == "masks" else "score"
    image = reading.image
    return {
        key: [_finding_json(finding, score) for finding in reading.findings],
        "interpretation": {
            "kind": reading.kind,
            "threshold": reading.threshold,
            "image": image and {"width": image.size[0], "height": image.size[1]},
            "notes": [reading.source, *reading.notes],
        },
    }


def _finding_json(finding: Finding, score: str = "score") -> dict[str, Any]:
    places = {
        "box": finding.box,
        "point": finding.point,
        "keypoints": list(map(_finding_json, finding.keypoints)),
    }
    described = {"number": finding.number, "label": finding.label, score: finding.score}
    return described | {key: place for key, place in places.items() if place}
