"""Sends single ops to ONNX Runtime in batches: waking its process costs more than most ops."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

from onetui.ir import Array, Error
from onetui.runtime import oracles

_Request: TypeAlias = tuple[bytes, list[Array]]  # a model of one node, and its inputs


class _Batch:
    def __init__(self) -> None:
        self.requests: list[_Request] = []
        self.answers: list[Any] | None = None  # for each request, its results or an Error


_lock = threading.Lock()
_open = _Batch()


def run_op_later(model: bytes, inputs: list[Array]) -> Callable[[], list[Any]]:
    """Returns a function that gives the op's results, or raises Error.

    The first such function to be called runs every op that has been asked for until then.
    """
    with _lock:
        _open.requests.append((model, inputs))
        return functools.partial(_results, _open, len(_open.requests) - 1)


def _results(batch: _Batch, index: int) -> list[Any]:
    global _open
    with _lock:
        if batch.answers is None:
            batch.answers, batch.requests = _answers(batch.requests), []
            _open = _Batch()
    if isinstance(answer := batch.answers[index], Error):
        raise answer
    return list(answer)


def _answers(requests: list[_Request]) -> list[Any]:
    try:
        answers = oracles.ask("run_ops", requests, keep=True)
    except Error as error:  # the process ended, and any of the ops may have caused that
        if len(requests) == 1:
            return [error]
        return [answer for request in requests for answer in _answers([request])]
    return [Error(answer) if isinstance(answer, str) else answer for answer in answers]
