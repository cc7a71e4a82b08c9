"""What commit 77ef24e released keeps working. That commit wrote everything in files/."""

import inspect
import json
import operator
import shutil
from pathlib import Path

import click
import numpy as np
import pytest

import onetui
import onetui.ops
import onetui.passes
from onetui.cli import onetui as group
from onetui.ir.declaration import core_ops
from onetui.learn.lesson import read_lesson
from onetui.passes import catalogue
from onetui.session import session_file
from support.commanding import onetui as command
from support.driving import driving

FILES = Path(__file__).with_name("files")
RELEASED = json.loads((FILES / "interface.json").read_text())


@pytest.fixture
def copied(tmp_path, monkeypatch):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["model.ir", "model.recipe"])
def test_a_stored_model_computes_what_it_did(name):
    result = onetui.load(FILES / name)(np.load(FILES / "input.npy"))
    np.testing.assert_array_equal(result, np.load(FILES / "output.npy"), strict=True)


def test_a_stored_session_opens_whole(copied):
    settings = session_file.load(Path("session.onetui"))
    session_file.save(settings, Path("again.onetui"))
    stored, again = (json.loads(Path(f"{n}.onetui").read_text()) for n in ("session", "again"))
    assert again == stored
    assert len(command("opt", "session.onetui", "--json").json["steps"]) == 4


async def test_a_stored_session_shows_its_place(copied):
    async with driving(session_file.load(Path("session.onetui"))) as driver:
        await driver.press("escape")
        state = driver.app.screen.state
        assert (state.session.span.stop, state.ops_run) == (4, 2)
        assert state.cursor.value.name == "edges/relu"


def test_a_stored_lesson_opens():
    lesson = read_lesson(FILES / "course.lesson")
    assert len(lesson.steps) == (FILES / "course.lesson").read_text().count("[[step]]")
    assert lesson.settings.model.is_file()


def test_every_name_of_a_pass_a_rule_and_an_op_remains():
    assert set(RELEASED["passes"].split()) <= catalogue.passes().keys()
    assert set(RELEASED["rules"].split()) <= catalogue.rules().keys()
    assert set(RELEASED["ops"].split()) <= core_ops().keys()
    assert all(catalogue.resolve(preset) for preset in RELEASED["presets"].split())


@pytest.mark.parametrize(("name", "flags"), RELEASED["flags"].items())
def test_every_flag_remains(name, flags):
    parameters = group.get_command(click.Context(group), name).params
    assert set(flags.split()) <= {flag for p in parameters for flag in (*p.opts, *p.secondary_opts)}


def key_paths(document, prefix=""):
    if isinstance(document, dict):
        for key, value in document.items():
            yield prefix + key
            yield from key_paths(value, f"{prefix}{key}.")
    elif isinstance(document, list):
        for value in document:
            yield from key_paths(value, prefix)


@pytest.mark.parametrize("line", RELEASED["json"])
def test_every_json_key_and_exit_status_remains(line, copied):
    result = command(*line.split(), "--json")
    assert result.status == RELEASED["json"][line]["exit"]
    assert set(RELEASED["json"][line]["keys"].split()) <= set(key_paths(result.json))


@pytest.mark.parametrize(("name", "parameters"), RELEASED["api"].items())
def test_a_function_takes_its_arguments_as_before(name, parameters):
    old = parameters.split()
    now = list(inspect.signature(operator.attrgetter(name)(onetui)).parameters.values())
    assert [parameter.name for parameter in now[: len(old)]] == old
    assert all(parameter.default is not parameter.empty for parameter in now[len(old) :])
