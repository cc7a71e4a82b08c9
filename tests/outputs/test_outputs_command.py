from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import onetui as api
from onetui.formats.tflite import metadata
from onetui.outputs.meaning import find_meaning
from onetui.outputs.spec import OutputSpec
from onetui.session import session_file
from onetui.settings import Settings
from support import litert_outputs, shared_file
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui


def run(model, image, *flags):
    paths = (shared_file(f"models/{name}") for name in (model, image))
    return onetui("run", next(paths), "-i", next(paths), *flags)


def test_ssd_finds_the_cat_where_litert_does(tmp_path):
    files, overlay = ("ssd_mobilenet_v1_uint8.tflite", "chelsea_cat.png"), tmp_path / "cat.PNG"
    saving = "--show", "normalized_input_image_tensor", "--save", tmp_path / "input.npy"
    (cat,) = run(*files, "--json", "--overlay", overlay, *saving).json["detections"]
    pixels = np.load(tmp_path / "input.npy")
    boxes, _, scores, _ = litert_outputs(api.load(shared_file(f"models/{files[0]}")), [pixels])
    assert (cat["label"], cat["score"]) == ("cat", scores[0, 0])
    expected = np.clip(boxes[0, 0, [1, 0, 3, 2]], 0, 1) * (451, 300, 451, 300)
    np.testing.assert_allclose(cat["box"], expected, atol=0.01)
    assert Image.open(overlay).getpixel((200, int(cat["box"][3]) - 1)) == (80, 250, 123)


def test_a_detectors_metadata_lasts_through_shape_inference_and_describes_it(tmp_path):
    model = api.load(shared_file("models/ssd_mobilenet_v1_uint8.tflite"))
    model.optimize("O1").model.save(saved := tmp_path / "ssd.tflite")
    module = api.load(saved).module
    assert metadata.described_outputs(module) == metadata.described_outputs(model.module)
    without_ops = replace(module, roots=(replace(module.main, nodes=()),))
    by_op, by_metadata = (find_meaning(m, None, None) for m in (module, without_ops))
    assert by_op.origin != by_metadata.origin
    assert by_metadata.spec.options.items() <= by_op.spec.options.items()
    assert by_metadata.labels(None)[16] == "cat"


def test_metadata_names_the_masks():
    masks = run("deeplabv3_f32.tflite", "chelsea_cat.png", "--json").json["masks"]
    assert masks[0]["label"] == "cat" and masks[0]["share"] > 0.5


def test_a_guess_is_stated():
    out = run("ultraface_rfb320.onnx", "astronaut.png").out
    assert out.count("  object  (") == 1
    assert "Assumed --outputs boxes,background=first,layout=xyxy,units=normalized." in out


def test_next_tokens_follow_the_last_attended_position(tmp_path):
    np.savez(
        inputs := tmp_path / "in.npz",
        input_ids=[[5, 6, 7, 0]],
        attention_mask=[[1, 1, 1, 1, 0]],
        position_ids=[[1, 2, 3, 4]],
    )
    model = shared_file("exports/llama_dd18.onnx")
    document = onetui("run", model, "-i", inputs, "--print", "logits[0,2]", "--json").json
    assert document["tokens"][0]["number"] == np.argmax(document["printed"][0]["elements"])


def test_next_tokens_follow_the_prompt_and_not_its_padding():
    model = shared_file("models/toy_llm_kv_cache_multisig.tflite")
    flags = "-i", "5,6,7", "--print", "StatefulPartitionedCall:0[0,2]", "--json"
    document = onetui("run", model, *flags).json
    assert document["tokens"][0]["number"] == np.argmax(document["printed"][0]["elements"])
    assert "They follow position 2 of 0..99." in document["interpretation"]["notes"]


def test_a_classifier_keeps_its_json_and_has_no_overlay(tmp_path):
    best = onetui("run", SHAPES, "-i", TRIANGLE, "--json").json["classes"][0]
    assert list(best) == ["number", "label", "score"] and best["label"] == "triangle"
    assert_refused("run", SHAPES, "--overlay", tmp_path / "a.png", saying="no boxes, masks")
    assert_refused("run", SHAPES, "--overlay", tmp_path / "a.jpg", saying="must end in .png")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["raw", "yolox,threshold=0.3", "masks,output=a:0"])
def test_a_session_keeps_the_flag(tmp_path, text):
    settings = Settings(SHAPES, outputs=OutputSpec.parse(text))
    session_file.save(settings, path := tmp_path / "s.onetui")
    assert session_file.load(path).outputs == settings.outputs
    assert OutputSpec.parse(settings.arguments()[-1]) == settings.outputs
