"""The class names of well-known data sets, for models that carry none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# By category number, from 1. The data set has no images of those with a `-`.
_COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,"
    "backpack,umbrella,-,-,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,-,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush"
)
_VOC = (
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorbike,"
    "person,potted plant,sheep,sofa,train,tv"
)
_COCO_80 = [name for name in _COCO.split(",") if name != "-"]
_COCO_90 = [name.replace("-", "unused") for name in _COCO.split(",")]
_PAIRED_PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")


class LabelSet(NamedTuple):
    name: str
    labels: Sequence[str]


OBJECTS: Mapping[int, LabelSet] = {
    20: LabelSet("Pascal VOC", _VOC.split(",")),
    21: LabelSet("Pascal VOC", ["background", *_VOC.split(",")]),
    80: LabelSet("COCO", _COCO_80),
    90: LabelSet("COCO", _COCO_90),
    91: LabelSet("COCO", ["background", *_COCO_90]),
}
_BODY = ["nose", *(f"{side} {part}" for part in _PAIRED_PARTS for side in ("left", "right"))]
KEYPOINTS: Mapping[int, LabelSet] = {17: LabelSet("COCO", _BODY)}
# The keypoints that a line joins, by their names.
LIMBS = [
    *(
        (f"{side} {start}", f"{side} {end}")
        for side in ("left", "right")
        for start, end in (
            ("eye", "ear"), ("shoulder", "elbow"), ("elbow", "wrist"), ("shoulder", "hip"),
            ("hip", "knee"), ("knee", "ankle"),
        )
    ),
    ("nose", "left eye"), ("nose", "right eye"),
    ("left shoulder", "right shoulder"), ("left hip", "right hip"),
]  # fmt: skip
