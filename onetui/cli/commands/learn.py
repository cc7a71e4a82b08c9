from __future__ import annotations

import sys
import textwrap
from pathlib import Path

import click

from onetui.cli import options
from onetui.cli.output import say, say_json, say_table
from onetui.learn.lesson import Lesson, built_in, read_lesson


@click.command("learn")
@click.argument("which", metavar="[NUMBER | FILE]", type=options.FILE, required=False)
@options.plugins
@options.theme_option
@options.as_json
def command(which: Path | None, plugins: tuple[Path, ...], theme: str, as_json: bool) -> None:
    """Take a guided lesson in the TUI.

    Without a terminal, it lists the lessons, or prints the steps of one.
    """
    numbered = {str(number): path for number, path in enumerate(built_in(), 1)}
    if which and str(which).isdecimal() and str(which) not in numbered:
        raise click.UsageError(f"the lessons are 1 to {len(numbered)}")
    lesson = read_lesson(numbered.get(str(which), which), plugins) if which else None
    if sys.stdin.isatty() and sys.stdout.isatty() and not as_json:
        from onetui.tui.learn.app import LessonApp

        app = LessonApp(lesson, theme)
        app.run()
        sys.exit(app.return_code)
    lessons = [lesson] if lesson else list(map(read_lesson, numbered.values()))
    if as_json:
        say_json({"lessons": list(map(_lesson_json, lessons))})
    elif lesson:
        say(lesson.title, bold=True)
        for number, step in enumerate(lesson.steps, 1):
            text = f"{number}. {step.say}"
            if step.press:
                text += f" Press {' '.join(step.press)}"
            for line in ("", *textwrap.wrap(text, 80)):
                say(line)
    else:
        rows = ((str(n), each.title, each.about) for n, each in enumerate(lessons, 1))
        say_table([("", "lesson", ""), *rows])


def _lesson_json(lesson: Lesson) -> dict[str, object]:
    steps = [{"say": s.say, "press": s.press, "until": dict(s.until)} for s in lesson.steps]
    return {"title": lesson.title, "about": lesson.about, "steps": steps}
