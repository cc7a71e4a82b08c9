"""The questions that lead to a quantized model, or to another one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rich.text import Text

from onetui import wording
from onetui.formats.datasets import DataSet
from onetui.formats.files import typed_path
from onetui.formats.images import PixelRange
from onetui.formats.input_specs import InputSpec
from onetui.ir import Error, TensorType, Value
from onetui.ir.quantization import held_range
from onetui.passes.quantize import schemes
from onetui.passes.quantize.grids import weight_slot
from onetui.passes.quantize.plan import parse_range
from onetui.quantize.options import Goal, QuantizeOptions
from onetui.quantize.plot import described, plot
from onetui.quantize.result import Quantized
from onetui.runtime.progress import report
from onetui.session.loaded import LoadedModel
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets.action_screen import ActionScreen
from onetui.tui.widgets.dialogs import TextDialog, ask, choose

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer

_NO_DATA, _DEFAULT_PIXELS = "none", "default"


class Editor:
    """Asks on the screen `owner`, which is told when the model has changed."""

    def __init__(
        self,
        explorer: Explorer,
        owner: ActionScreen[Any],
        changed: Callable[[], None] = lambda: None,
    ) -> None:
        self._explorer = explorer
        self._session = explorer.session
        self._owner = owner
        self._changed = changed

    @property
    def _options(self) -> QuantizeOptions:
        return self._session.settings.quantize

    def choose_scheme(self) -> None:
        if self._options.plan:
            self._quantize(self._options)
            return
        choices = [
            (
                self._entry(each.name, each.summary),
                replace(self._options, scheme=each.name, fast=False),
            )
            for each in schemes.MODEL_SCHEMES
        ]
        fast = replace(self._options, scheme=schemes.INT8.name, fast=True)
        choices.append((self._entry("fast", "int8 with plain min/max ranges and rounding"), fast))
        choices.sort(key=lambda choice: choice[1] != self._options)  # what the flags asked for
        choose(self._owner, "Quantize to", choices, self._ask_for_data)

    def _entry(self, name: str, summary: str) -> Text:
        return Text.assemble(f"{name:9}", (summary, styles_of(self._owner.app).dim))

    def _ask_for_data(self, options: QuantizeOptions) -> None:
        loaded = self._session.loaded
        if not options.calibration and len(loaded.samples) > 1:
            options = replace(options, calibration=loaded.settings.data)
        if options.calibration:
            self._quantize(options)
            return

        def given(text: str) -> None:
            if text == _NO_DATA:
                self._quantize(options)
                return
            data = DataSet((InputSpec(typed_path(text)),))
            if data.samples(loaded.module)[0][0].image and not loaded.settings.data.pixels:
                self._ask_for_pixels(replace(options, calibration=data))
            else:
                self._quantize(replace(options, calibration=data))

        example = "a folder, an .npz or .csv, or a .txt of file names or sentences"
        heading = "Calibration data: about 64 real samples"
        if schemes.find_scheme(options.scheme or "").activations:
            ask(self._owner, heading, given, example=example)
        else:
            ask(self._owner, f"{heading}, or {_NO_DATA}", given, _NO_DATA, example)

    def _ask_for_pixels(self, options: QuantizeOptions) -> None:
        def given(text: str) -> None:
            pixels = None if text == _DEFAULT_PIXELS else PixelRange.parse(text)
            self._quantize(
                replace(options, calibration=replace(options.calibration, pixels=pixels))
            )

        heading = "Scale pixels to 0..1, 0..255, imagenet…; the default is the file's, or -1..1"
        ask(self._owner, heading, given, _DEFAULT_PIXELS)

    def choose_precision(self, result: Quantized, value: Value) -> None:
        assignment = result.assignment
        node = assignment.graph.producers.get(value.id)
        if node is None:
            raise Error("An input has the precision of the ops that read it.")
        offered = [schemes.INT8, schemes.INT16, schemes.FLOAT, result.plan.scheme]
        if weight_slot(node):
            offered += [schemes.DYNAMIC, schemes.INT4, schemes.FLOAT16]
        key = assignment.key_of(node)
        others = [each for each in dict.fromkeys(offered) if each is not assignment.scheme_of(node)]
        choices = [(self._entry(each.name, each.summary), each) for each in others]

        def chosen(scheme: schemes.Scheme) -> None:
            self._quantize(
                self._kept(result, precisions={key: scheme.name}), result, asked=(key, scheme)
            )

        choose(
            self._owner,
            f"{node.op} {value} is {assignment.scheme_of(node)}. Make it",
            choices,
            chosen,
        )

    def edit_range(self, result: Quantized, value: Value) -> None:
        assignment = result.assignment
        type = assignment.tensor_types().get(value.id)
        if type is None:
            raise Error(f"{value} stays float, so it has no range.")
        if assignment.has_fixed_range(value):
            raise Error(f"The op that computes {value} prescribes its range.")
        seen = assignment.histogram(value)

        def given(text: str) -> None:
            parse_range(text)
            self._quantize(self._kept(result, ranges={assignment.keys[value.id]: text}), result)

        heading = f"Range of {value}, whose float values span {seen.low:.4g}..{seen.high:.4g}"
        ask(self._owner, heading, given, range_text(type))

    def search(self, result: Quantized) -> None:
        def given(text: str) -> None:
            self._quantize(replace(self._options, goal=Goal.parse(text)), result)

        example = "an SQNR (30dB), an agreement (99%) or a file size (600K)"
        ask(self._owner, "Goal for mixed precision", given, example=example)

    def _kept(
        self,
        result: Quantized,
        precisions: dict[str, str] | None = None,
        ranges: dict[str, str] | None = None,
    ) -> QuantizeOptions:
        """Returns the options with one more edit. What a search chose becomes the user's own."""
        chosen = {key: scheme.name for key, scheme in result.plan.precisions.items()}
        options = self._options
        return replace(
            options,
            goal=None,
            precisions=chosen | (precisions or {}),
            ranges={**options.ranges, **(ranges or {})},
        )

    def _quantize(
        self,
        options: QuantizeOptions,
        earlier: Quantized | None = None,
        asked: tuple[str, schemes.Scheme] | None = None,
    ) -> None:
        jobs, explorer = self._owner.jobs, self._explorer

        def done(found: tuple[LoadedModel, Quantized]) -> None:
            loaded, result = found
            if asked and result.assignment.schemes[asked[0]] is not asked[1]:
                reason = result.assignment.reasons.get(asked[0], "the target has no such kernel")
                raise Error(f"It cannot be {asked[1]}: {reason}.")
            explorer.jobs.stop()
            self._session.take_quantized(loaded, result)
            explorer.model_changed("")
            self._changed()
            self._owner.say(_summary(result, earlier, self._owner is explorer))
            if result.search and options.goal:
                self._show_search(result, options.goal)

        job = self._session.quantizing(options, earlier.plan if earlier else None, report)
        jobs.start("quantizing", job, done)

    def _show_search(self, result: Quantized, goal: Goal) -> None:
        def draw(width: int, styles: Styles) -> list[Text]:
            assert result.search is not None
            chosen = result.search.chosen
            missed = (
                []
                if chosen.meets(goal)
                else [Text(f"The goal of {goal} was not reached.", styles.bad)]
            )
            return [
                *map(Text, plot(result.search, width - 2, 12)),
                Text(),
                Text(described(chosen), styles.title),
                *missed,
            ]

        self._owner.app.push_screen(TextDialog("Output SQNR against file size", draw))


def range_text(type: TensorType) -> str:
    low, high = held_range(type)
    return f"{low:.4g}..{high:.4g}"


def _summary(result: Quantized, earlier: Quantized | None, has_hints: bool) -> str:
    outputs = f"Outputs: {result.quality}" if result.quality else "The outputs were not measured"
    if earlier and earlier.quality:
        return f"{outputs}; before, {earlier.quality.sqnr_text}. u undoes it."
    left = len(result.left_in_float)
    floats = f" {wording.counted(left, 'op')} left in float." if left else ""
    hints = " Q shows the layers, [ the passes, and Ctrl+S saves." if has_hints else ""
    return f"{outputs}.{floats}{hints}"
