"""Sets the process up, before the slow imports that depend on it."""

import atexit
import gc
import os
import signal
import sys
import warnings

from onetui.deferring import defer_imports

# Libraries import these, and few runs use them.
_SLOW_MODULES = (
    "ml_dtypes",  # with the next, for narrow types: they take half a second
    "onnx._mapping",
    "onnx.compose",
    "onnx.gen_proto",
    "onnx.utils",
    "google.protobuf.internal.python_message",
    "google.protobuf.json_format",
    "google.protobuf.text_format",
    "numpy._core._add_newdocs",  # it only sets docstrings, as does the next
    "numpy._core._add_newdocs_scalars",
    "difflib",
    "ipaddress",
    "socket",
    "uuid",
)
_VERIFYING_COMMANDS = ("convert", "extract", "opt", "quantize")  # they run other runtimes
_UNFLUSHED = 120  # Python's own exit status for that


def start() -> int:
    status = 1
    atexit.register(lambda: _exit_at_once(status))  # the first to be registered runs last
    try:
        status = _run()
    except SystemExit as request:
        status = int(request.code or 0)
    return status


def _exit_at_once(status: int) -> None:
    """Python's shutdown would free every object, and aborts if a job is still inside C++ code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):
            status = status or _UNFLUSHED
    os._exit(status)


def _run() -> int:
    gc.set_threshold(1_000_000)  # imports and graphs make many long-lived objects, slow to rescan
    sys.setswitchinterval(0.001)  # so that a key does not wait long for a working thread
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a pool that we never use
    if not sys.warnoptions:  # libraries' warnings are for developers, who can set PYTHONWARNINGS
        warnings.simplefilter("ignore")
        os.environ["PYTHONWARNINGS"] = "ignore"  # for the processes that run other runtimes
    defer_imports(_SLOW_MODULES)
    try:
        from onetui.cli import main

        if sys.argv[1:] and sys.argv[1] in _VERIFYING_COMMANDS:
            from onetui.runtime import oracles

            oracles.start_early()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    gc.freeze()
    return main()


if __name__ == "__main__":
    sys.exit(start())
