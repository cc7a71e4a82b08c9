"""What the main screen and the full-screen views share: actions, jobs, and errors as messages."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from textual import events

from onetui.ir import Error
from onetui.ir.errors import describe_bug, wants_traceback
from onetui.tui.jobs import Jobs
from onetui.tui.keys import Action
from onetui.tui.widgets.dialogs import Closable, choose

T = TypeVar("T")


def key_of(event: events.Key) -> str:
    """Returns a key as actions name it: a character, or Textual's name for any other key."""
    return (event.character or "") if event.is_printable else event.key


class ActionScreen(Closable[T], inherit_bindings=False):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(self, self.job_failed)

    def offered(self) -> Iterable[Action]:
        raise NotImplementedError

    def say(self, message: str, *, bad: bool = False) -> None:
        raise NotImplementedError

    def report(self, error: Exception) -> None:
        if isinstance(error, Error):
            self.say(str(error), bad=True)
        elif wants_traceback():
            raise error
        else:
            self.say(describe_bug(error), bad=True)

    def job_failed(self, error: Exception) -> None:
        self.report(error)

    def attempt(self, change: Callable[[], object]) -> None:
        """Runs a user's action and shows any error as a message. Actions refuse by raising."""
        try:
            change()
        except Exception as error:  # a bug in one action must not cost the user the session
            self.report(error)

    def press(self, key: str) -> bool:
        found = next((each for each in self.offered() if key in each.keys), None)
        if found:
            self.attempt(lambda: found.run(self))
        return found is not None

    def offer_actions(self) -> None:
        room = max(min(44, self.size.width - 12), 0)
        choices = [(f"{each.title:{room}} {each.key_names}", each) for each in self.offered()]
        choose(self, "Action", choices, lambda chosen: chosen.run(self))

    def on_key(self, event: events.Key) -> None:
        if self.press(key_of(event)):
            event.stop()

    def on_unmount(self) -> None:
        self.jobs.stop()
