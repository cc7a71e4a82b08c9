"""The command line. Each file in commands/ is the command of its name."""

from __future__ import annotations

import contextlib
import importlib
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import TextIO

import click
from click.shell_completion import CompletionItem

from onetui.ir import Error
from onetui.ir.errors import describe_bug, did_you_mean, wants_traceback
from onetui.ir.text.literals import printable

_COMMANDS = sorted(m.name for m in pkgutil.iter_modules([str(Path(__file__).parent / "commands")]))
_OWN_OPTIONS = ("-h", "--help", "--version")
_BUG = 70  # the exit status for an internal error, as in sysexits.h
_SIGNALLED = 128  # plus a signal's number is the exit status that shells expect


class _Commands(click.Group):
    """Imports only the command that is used. Any other argument goes to `open`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.commands.{cmd_name}").command
        command.short_help = command.get_short_help_str(200)  # a whole sentence
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, "file")]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        if first.isidentifier() and first not in _COMMANDS and not Path(first).exists():
            ctx.fail(f"there is no command or file {first}{did_you_mean(first, _COMMANDS)}")
        named = first in (*_COMMANDS, *_OWN_OPTIONS) or (ctx.resilient_parsing and not args)
        return super().parse_args(ctx, args if named else ["open", *args])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which means that a difference was found
            _discard(sys.stdout)
            return _SIGNALLED + signal.SIGPIPE


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    subcommand_metavar="MODEL | COMMAND [ARGS]...",
)
@click.version_option(package_name="onetui")
def onetui() -> None:
    """A compiler explorer for on-device neural networks.

    `onetui MODEL` opens a .tflite, .circle, .onnx, .task, .cc, .recipe or .ir file in the TUI;
    `onetui` alone lists the sample models. Commands exit with 0 (success), 1 (a difference was
    found) or 2 (bad input).
    """


def main(arguments: Sequence[str] | None = None) -> int:
    _replace_closed_streams()
    try:
        with _unwinding_on_signals():
            return int(onetui.main(arguments, "onetui", standalone_mode=False) or 0)
    except click.ClickException as error:
        return _fail(" ".join(error.format_message().split()))
    except Error as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("there is not enough memory")
    except OSError as error:  # such as a full disk under standard output
        _discard(sys.stdout)
        return _fail(error.strerror or str(error))
    except (click.Abort, KeyboardInterrupt):
        return _SIGNALLED + signal.SIGINT
    except Exception as error:
        if wants_traceback():
            raise
        _fail(describe_bug(error))
        return _BUG


def _replace_closed_streams() -> None:
    """Python sets a stream to None if the process starts without it, as after `<&-`."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Handles SIGTERM and SIGHUP like Ctrl+C: restores the terminal and removes temporary files."""
    fatal = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) is signal.SIG_DFL]
    with contextlib.ExitStack() as restore:

        def interrupt(number: int, frame: FrameType | None) -> None:
            restore.callback(sys.exit, _SIGNALLED + number)
            # The TUI's event loop has its own handler, which waits for a safe moment.
            on_ctrl_c = signal.getsignal(signal.SIGINT)
            (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(number, frame)

        if threading.current_thread() is threading.main_thread():
            for number in fatal:
                signal.signal(number, interrupt)
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _discard(stream: TextIO) -> None:
    """Redirects a broken stream, so that Python does not fail to flush it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str) -> int:
    try:
        click.echo(f"onetui: {printable(message)}", err=True)
    except OSError:
        _discard(sys.stderr)
    return 2
