"""Lessons: the TUI, with a panel under it that says what to do and notices when it is done."""

from __future__ import annotations

import re
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from onetui.ir.text.literals import printable
from onetui.learn.lesson import Lesson, LessonStep, built_in, read_lesson
from onetui.session.loaded import LoadedModel
from onetui.session.session import Session
from onetui.tui.app import OneTui
from onetui.tui.explorer.screen import Explorer
from onetui.tui.style import styles_of
from onetui.tui.widgets.action_screen import ActionScreen, key_of
from onetui.tui.widgets.dialogs import Choice
from onetui.tui.widgets.lines import Lines

_NAMED_KEYS = {
    "Enter": "enter", "Esc": "escape", "Tab": "tab", "Space": " ", "Backspace": "backspace",
    "Up": "up", "Down": "down", "Left": "left", "Right": "right",
}  # fmt: skip


def keys_of(step: LessonStep) -> list[str]:
    """Returns a step's keys, as characters or by Textual's names."""
    keys: list[str] = []
    for word in step.press:
        named = _NAMED_KEYS.get(word) or (word.lower() if word.startswith("Ctrl+") else None)
        keys += [named] if named else word
    return keys


class LessonPanel(Lines):
    """Every screen gets one. They are all as high as the lesson's longest step, so none jumps."""

    def __init__(self, app: LessonApp) -> None:
        super().__init__()
        self._lesson_app = app

    def _wrapped(self, step: LessonStep, width: int) -> list[Text]:
        styles, text = styles_of(self.app), Text()
        for number, piece in enumerate(re.split(r"`([^`]+)`", printable(step.say))):
            text.append(piece, styles.value if number % 2 else "")
        return list(text.wrap(self.app.console, max(width, 20)))

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        steps = self._lesson_app.lesson.steps if self._lesson_app.lesson else ()
        return max((len(self._wrapped(step, width)) for step in steps), default=0)

    def on_mount(self) -> None:
        self.show_step()

    def show_step(self) -> None:
        lesson = self._lesson_app.lesson
        number = self._lesson_app.number
        styles = styles_of(self.app)
        if lesson is None:
            return
        keys, last = lesson.steps[number].press, number + 1 == len(lesson.steps)
        offer = "more lessons" if last else "does it for you" if keys else "goes on"
        caps = (Text(f" {printable(key)} ", styles.key + Style(reverse=True)) for key in keys)
        press = Text(" ").join([Text("Press", styles.title), *caps, Text(" ")] if keys else [])
        self.border_title = Text(f"{printable(lesson.title)}  {number + 1}/{len(lesson.steps)}")
        self.border_subtitle = Text.assemble(press, ("Ctrl+N", styles.key), f" {offer}")
        self.redraw()

    def draw(self, width: int, height: int) -> list[Text]:
        lesson = self._lesson_app.lesson
        return self._wrapped(lesson.steps[self._lesson_app.number], width) if lesson else []


class LessonApp(OneTui):
    """Without a lesson, it offers those that come with onetui."""

    CSS_PATH = "../app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+n", "go_on", priority=True)]

    def __init__(self, lesson: Lesson | None = None, theme: str = "dark") -> None:
        super().__init__(Session(LoadedModel.open(lesson.settings)) if lesson else None, theme)
        self.lesson, self.number = lesson, 0
        self._pressed: list[str] = []  # since the step began; a click counts as ""

    def get_default_screen(self) -> Screen[None]:
        return Screen()  # explorers come and go above it

    def start(self) -> None:
        self.screen_change_signal.subscribe(self, self._add_panel)
        self.set_interval(0.1, self._notice)
        if self._session:
            self.push_screen(Explorer(self._session))
        else:
            self._offer_lessons()

    def _offer_lessons(self) -> None:
        styles, lessons = styles_of(self), list(map(read_lesson, built_in()))
        titles = [each.title for each in lessons]
        done = (
            titles.index(self.lesson.title) + 1
            if self.lesson and self.lesson.title in titles
            else 0
        )
        self.lesson = None
        choices = [
            (
                Text.assemble(
                    (f"{n}  {each.title}", styles.key), "\n   ", (each.about, styles.dim)
                ),
                each,
            )
            for n, each in enumerate(lessons, 1)
        ]
        self.push_screen(Choice("Lessons", choices, done % len(lessons)), self._begin)

    def _begin(self, lesson: Lesson | None) -> None:
        if lesson is None:
            self.exit()
            return
        self._session = Session(LoadedModel.open(lesson.settings))
        self.lesson = lesson
        self._go_to(0)
        self.push_screen(Explorer(self._session))

    def _add_panel(self, screen: Screen[object]) -> None:
        if self.lesson and screen in self.screen_stack[1:] and not screen.query(LessonPanel):
            screen.mount(LessonPanel(self))

    def _go_to(self, number: int) -> None:
        self.number, self._pressed = number, []
        for screen in self.screen_stack:
            for panel in screen.query(LessonPanel):
                panel.show_step()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and event.key != "ctrl+n":
            self._pressed.append(key_of(event))
        elif isinstance(event, events.MouseUp):
            self._pressed.append("")
        await super().on_event(event)

    def _notice(self) -> None:
        explorers = (screen for screen in self.screen_stack if isinstance(screen, Explorer))
        explorer = next(explorers, None)
        if not (self.lesson and explorer and self._pressed):
            return
        step = self.lesson.steps[self.number]
        if step.until:
            done = step.has_happened(
                explorer.session, explorer.state.cursor.value, _text_on(self.screen)
            )
        else:
            pressed = iter(self._pressed)
            done = bool(step.press) and all(key in pressed for key in keys_of(step))
        if done and self.number + 1 < len(self.lesson.steps):
            self._go_to(self.number + 1)

    def action_go_on(self) -> None:
        """Presses the step's keys; asked again, or if there are none, it skips the step."""
        if self.lesson is None:
            return
        keys = keys_of(self.lesson.steps[self.number])
        if self.number + 1 == len(self.lesson.steps):
            while len(self.screen_stack) > 1:
                self.pop_screen()
            self._offer_lessons()
        elif keys and self._pressed[-len(keys) :] != keys:
            self._type(keys)
        else:
            self._go_to(self.number + 1)

    def _type(self, keys: list[str]) -> None:
        """Presses keys slowly, so that the user can follow and each view has time to open."""
        if keys and isinstance(self.screen, ActionScreen) and not self.screen.jobs.idle:
            self.set_timer(0.05, lambda: self._type(keys))
        elif keys:
            self.post_message(events.Key(keys[0], keys[0] if len(keys[0]) == 1 else None))
            self.set_timer(0.15, lambda: self._type(keys[1:]))


def _text_on(screen: Screen[object]) -> str:
    def drawn(widget: Widget) -> bool:
        return not widget.children and bool(widget.region) and not isinstance(widget, LessonPanel)

    widgets = filter(drawn, screen.walk_children(Widget))
    strips = (strip for w in widgets for strip in w.render_lines(w.region.reset_offset))
    return "\n".join(strip.text for strip in strips)
