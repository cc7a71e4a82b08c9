from __future__ import annotations

import contextlib
import gc
import sys
from dataclasses import replace

import click

from onetui.cli.options import break_on, theme_option, with_settings
from onetui.cli.output import progress, say_table
from onetui.cli.quantize_options import with_quantize_options
from onetui.debug.breakpoints import Breakpoint
from onetui.model import Model
from onetui.samples import SAMPLES
from onetui.session.loaded import LoadedModel
from onetui.session.session import Session
from onetui.settings import Settings

_SLOW_TO_READ = 20 << 20  # bytes; a spinner would only delay a smaller file


def _opened(settings: Settings) -> LoadedModel:
    slow = settings.model.is_file() and settings.model.stat().st_size > _SLOW_TO_READ
    with progress("Loading") if slow else contextlib.nullcontext():
        return LoadedModel.open(settings)


@click.command("open")
@with_settings("O1", model_required=False, comparing=True)
@with_quantize_options
@break_on
@click.option("--watch", is_flag=True, help="Reload when the model or a plug-in changes on disk.")
@theme_option
def command(
    settings: Settings | None, breakpoints: tuple[Breakpoint, ...], watch: bool, theme: str
) -> None:
    """Explore a model in the TUI (the default command).

    MODEL may also be a session that was saved with the W key. Without a terminal, it prints the
    IR. Without MODEL, it lists the sample models. The flags of `onetui quantize` apply when you
    press Q.
    """
    if settings:
        breakpoints = tuple(dict.fromkeys(settings.breakpoints + breakpoints))
        settings = replace(settings, breakpoints=breakpoints, watch=watch or settings.watch)
    session = Session(_opened(settings)) if settings else None
    if session and (session.settings.passes != ("O1",) or session.settings.branches):
        # The default passes need no check, and loading the catalogue would delay the first frame.
        session.pipeline.check(session.settings)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from onetui.tui.app import OneTui

        app = OneTui(session, theme)
        gc.freeze()  # otherwise full collections would rescan the model and delay key presses
        gc.set_threshold(100_000)  # a key should not wait for the commands' rare, long collections
        app.run()
        sys.exit(app.return_code)
    elif session:
        click.echo(Model(session.loaded.module).text(), nl=False)
    else:
        say_table([("sample", ""), *((str(s.settings.model), s.about) for s in SAMPLES)])
