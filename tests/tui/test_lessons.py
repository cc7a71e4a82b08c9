import asyncio

import numpy as np
import pytest

from onetui import load
from onetui.ir.scopes import scope_of
from onetui.learn.lesson import built_in, read_lesson
from onetui.samples import sample_file
from onetui.tui.learn.app import LessonApp, keys_of
from support.commanding import assert_refused, onetui
from support.driving import Driver

OWN = """onetui-lesson = 1
title = "Mine [bold]"
model = "shapes.tflite"

[[step]]
say = "Find the `softmax`."
press = "G k"
until.cursor = "probabilities"

[[step]]
say = "Any way you like."
press = "g"

[[step]]
say = "Done."
"""


async def reaches(app, number):
    async with asyncio.timeout(20):
        while app.number < number:
            await asyncio.sleep(0.02)


@pytest.fixture
def own(tmp_path):
    (path := tmp_path / "my first.lesson").write_text(OWN)
    return path


@pytest.mark.parametrize("path", built_in(), ids=lambda path: path.stem)
async def test_a_lesson_plays_to_its_end(path):
    app = LessonApp(lesson := read_lesson(path))
    async with app.run_test(size=(80, 24)) as pilot:
        screen = Driver(pilot)
        for number, step in enumerate(lesson.steps):
            assert f"{lesson.title}  {number + 1}/" in await screen.press()
            if step.compare:
                await screen.until("inherited")
            for key in keys_of(step) or ([] if step is lesson.steps[-1] else ["ctrl+n"]):
                assert app.number == number, f"step {number + 1} ended before its key {key}"
                await screen.press(key)
            await reaches(app, min(number + 1, len(lesson.steps) - 1))
        assert lesson.steps[-1].say.split()[-1] in await screen.press()


async def test_a_step_waits_for_what_happens_and_can_be_done_for_the_user(own):
    app = LessonApp(read_lesson(own))
    async with app.run_test(size=(80, 24)) as pilot:
        screen = Driver(pilot)
        await screen.press("j", "k")
        await pilot.pause(0.3)
        assert "Mine [bold]  1/3" in screen.text()
        await screen.press("/", *"softmax", "enter")
        await reaches(app, 1)
        await screen.press("ctrl+n")
        await reaches(app, 2)
        assert app.screen.state.cursor.value.name == "image"
        assert "Hunting a NaN" in await screen.press("ctrl+n", *"nan")
        assert "Hunting a NaN  1/" in await screen.press("enter")


async def test_a_mistake_in_an_exercise_is_named_and_can_be_put_right():
    app = LessonApp(lesson := read_lesson(built_in()[10]))
    original = lesson.exercise.read_text()
    async with app.run_test(size=(80, 24)) as pilot:
        screen = Driver(pilot)
        await screen.press("j", "j")
        await screen.until("def maximum_to_relu")
        assert "line 11: '(' was never closed" in await screen.press("(", "ctrl+s")
        assert "return (" in await screen.press("ctrl+e")
        await screen.press("ctrl+n")
        await reaches(app, 2)
    assert lesson.exercise.read_text() == original


def test_the_sample_transformer_sorts_before_and_after_it_is_optimized():
    model = load(sample_file("transformer.onnx"))
    assert len({scope_of(node)[:1] for node in model.module.nodes()}) > 4
    history = model.optimize("O1")
    assert "fuse_gelu" in {step.pass_name for step in history.steps}
    for digits in np.random.default_rng(0).integers(10, size=(8, 1, 8)):
        for each in (model, history.model):
            assert each(digits)[1].tolist() == np.sort(digits).tolist()


def test_a_lesson_reads_the_same_as_windows_saves_it(own):
    clean = onetui("learn", own)
    own.write_bytes(b"\xef\xbb\xbf" + OWN.replace("\n", "\r\n").encode() + b"\r\n\r\n")
    assert onetui("learn", own) == clean
    assert "1. Find the `softmax`. Press G k" in clean.out


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ("lesson = 1", "lesson = 2", "needs a newer onetui"),
        ("until.cursor", "until.curser", "step 1: there is no key curser; did you mean cursor?"),
        ('say = "Done."', "say = 3", "step 3: say must be text"),
        ('"Done."', '"Done.', "line 15"),
        ('cursor = "probabilities"', 'rule = "fuse_activaton"', "did you mean fuse_activation?"),
        ('cursor = "probabilities"', 'pass = "corect_biases"', "step 1: there is no pass corect_"),
        ("title", 'passes = "fold_constnts"\ntitle', "did you mean fold_constants?"),
        ('press = "g"', 'edit = "x"', "the lesson has no `exercise`"),
        ("title", 'exercise = "my_rule.py"\ntitle', "if you trust it, add --plugin"),
        ("title", 'plugin = "theirs.py"\ntitle', "if you trust it, add --plugin"),
    ],
)
def test_a_mistake_is_named(own, old, new, saying):
    own.write_text(OWN.replace(old, new))
    assert_refused("learn", own, saying=saying)
