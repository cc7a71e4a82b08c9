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
from onetui.learn.exercise import Exercise
from onetui.learn.lesson import Lesson, LessonStep, built_in, read_lesson
from onetui.session.loaded import LoadedModel
from onetui.session.session import Session
from onetui.tui.app import OneTui
from onetui.tui.compare.actions import compare_with
from onetui.tui.explorer.screen import Explorer
from onetui.tui.learn.editor import CodeEditor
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
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+n", "go_on", priority=True),
        Binding("ctrl+e", "edit_exercise"),
    ]

    def __init__(self, lesson: Lesson | None = None, theme: str = "dark") -> None:
        super().__init__(None, theme)
        self.lesson, self.number = lesson, 0
        self._exercise: Exercise | None = None
        self._source_before = ""  # the exercise as it was when the step began
        self._session = self._opened(lesson) if lesson else None
        self._pressed: list[str] = []  # since the step began; a click counts as ""

    def _opened(self, lesson: Lesson) -> Session:
        self._exercise = Exercise(lesson.exercise) if lesson.exercise else None
        if self._exercise:
            return Session(LoadedModel.open(self._exercise.in_settings(lesson.settings)))
        return Session(LoadedModel.open(lesson.settings))

    @property
    def _explorer(self) -> Explorer | None:
        return next((screen for screen in self.screen_stack if isinstance(screen, Explorer)), None)

    def get_default_screen(self) -> Screen[None]:
        return Screen()  # explorers come and go above it

    def start(self) -> None:
        self.screen_change_signal.subscribe(self, self._add_panel)
        self.set_interval(0.1, self._notice)
        if self._session:
            self._explore(self._session)
        else:
            self._offer_lessons()

    def _offer_lessons(self) -> None:
        styles, lessons = styles_of(self), list(map(read_lesson, built_in()))
        titles = [each.title for each in lessons]
        finished = self.lesson.title if self.lesson else ""
        following = (titles.index(finished) + 1) % len(titles) if finished in titles else 0
        self.lesson = None
        choices = [
            (
                Text.assemble(
                    (f"{n:2}  {each.title}", styles.key), "\n    ", (each.about, styles.dim)
                ),
                each,
            )
            for n, each in enumerate(lessons, 1)
        ]
        self.push_screen(Choice("Lessons", choices, following), self._begin)

    def _begin(self, lesson: Lesson | None) -> None:
        if lesson is None:
            self.exit()
            return
        self.lesson = lesson
        self._explore(self._opened(lesson))

    def _explore(self, session: Session) -> None:
        self.number, self._pressed = 0, []
        self.push_screen(Explorer(session))
        self.call_after_refresh(self._set_scene)

    def _add_panel(self, screen: Screen[object]) -> None:
        if self.lesson and screen in self.screen_stack[1:] and not screen.query(LessonPanel):
            screen.mount(LessonPanel(self))

    def _go_to(self, number: int) -> None:
        self.number, self._pressed = number, []
        for screen in self.screen_stack:
            for panel in screen.query(LessonPanel):
                panel.show_step()
        self._set_scene()

    def _set_scene(self) -> None:
        """Opens the comparison or the editor that the step begins with."""
        if not (self.lesson and (explorer := self._explorer)):
            return
        step = self.lesson.steps[self.number]
        if step.compare:
            compare_with(explorer, step.compare)
        if step.edit and self._exercise:
            self._source_before = self._exercise.read()
            self.action_edit_exercise()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and event.key != "ctrl+n":
            self._pressed.append(key_of(event))
        elif isinstance(event, events.MouseUp):
            self._pressed.append("")
        await super().on_event(event)

    def _notice(self) -> None:
        explorer = self._explorer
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
            if self._exercise and self.lesson.steps[self.number].edit:
                self._exercise.write(self._source_before)  # the keys assume the step's start
                self.action_edit_exercise()
            self._type(keys)
        else:
            self._go_to(self.number + 1)

    def action_edit_exercise(self) -> None:
        explorer, exercise = self._explorer, self._exercise
        if not (self.lesson and exercise and explorer):
            return
        while self.screen is not explorer:
            self.pop_screen()

        def edited(source: str | None) -> None:
            if source is not None:
                exercise.write(source)
                explorer.reloader.reload_plugins("The passes ran again with your code.")

        select = self.lesson.steps[self.number].edit
        self.push_screen(CodeEditor(exercise.path.name, exercise.read(), select), edited)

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
