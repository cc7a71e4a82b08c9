import pytest
from flatbuffers import flexbuffers

from onetui.ir import Quantization, constant
from support import assert_same, litert_outputs, seeds
from support.single_op import check, model_for


@pytest.mark.parametrize("version", [4, 5])
def test_suppression_matches_litert(version):
    for rng in seeds(20):
        count, limit = rng.integers(1, 40, 2).tolist()
        boxes, scores = rng.random((count, 4), "f4"), rng.random(count, "f4")
        settings = [*rng.uniform(0, [1, 0.5]).tolist(), float(rng.choice([0, 0.5]))]
        check(f"non_max_suppression_v{version}", boxes, scores, limit, *settings[: version - 2])


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.usefixtures("isa")
def test_post_processing_matches_litert(regular, quantized):
    def operand(real, zero):
        if quantized:
            return constant((real * 200 + zero).astype("u1"), Quantization(0.005, zero))
        return constant(real.astype("f4"))

    for rng in seeds(10):
        count, classes, limit, per_class = rng.integers(1, [80, 70, 12, 5]).tolist()
        # Which of a box's equal scores LiteRT lists first is left to its C++ library.
        per_box = 1 if quantized or regular else min(int(rng.integers(1, 4)), classes)
        options = {
            "max_detections": limit,
            "max_classes_per_detection": per_box,
            "detections_per_class": per_class,
            "num_classes": classes,
            "use_regular_nms": regular,
            "nms_score_threshold": rng.uniform(0, 0.9),
            "nms_iou_threshold": rng.uniform(0.1, 0.7),
            **{f"{name}_scale": rng.uniform(1, 10) for name in "yxhw"},
        }
        shapes = (1, count, 4 + rng.integers(3)), (1, count, classes + rng.integers(2)), (count, 4)
        # With another zero point, LiteRT's vector loop and its tail round equal scores apart.
        encodings, scores, anchors = map(operand, map(rng.random, shapes), (9, 0, 5))
        model = model_for(
            "custom.TFLite_Detection_PostProcess",
            encodings.array,
            scores,
            anchors,
            input_quant=encodings.type.quant,
            options=bytes(flexbuffers.Dumps(options)),
        )
        *got, found = model.run({"x": encodings.array}).outputs
        *want, wanted = litert_outputs(model, [encodings.array])
        assert found == wanted
        used = int(found[0]) * per_box  # LiteRT leaves the rest unwritten
        for ours, theirs in zip(got, want, strict=True):
            assert_same(ours[:, :used], theirs[:, :used])
            assert not ours[:, used:].any()
