"""Runs the command line in this process."""

import contextlib
import io
import json
from typing import NamedTuple

from onetui.cli import main
from onetui.samples import sample_file

SHAPES, TRIANGLE = sample_file("shapes.tflite"), sample_file("triangle.png")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def onetui(*arguments):
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        return Result(main(list(map(str, arguments))), out.getvalue(), err.getvalue())


def assert_refused(*arguments, saying):
    status, out, err = onetui(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert saying in err
