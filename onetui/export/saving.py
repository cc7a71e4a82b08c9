"""Every export goes through here: a model is legalized for its target, verified, then saved."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onetui.export.embedding import write_for
from onetui.export.memory import forget_file, saving_memory
from onetui.export.probes import MAX_SAMPLES
from onetui.export.temporary_model import TemporaryModel
from onetui.export.verifying import Check, Verifier
from onetui.ir import Array, Error
from onetui.ir.shapes import reinferred
from onetui.ir.verifier import verify as invalid_nodes
from onetui.passes.engine.history import RewriteHistory, Step
from onetui.passes.legalizing import legalized, require_accepted
from onetui.passes.targets import target_of
from onetui.runtime.checking.verdict import Reason, Verdict
from onetui.session.loaded import LoadedModel, Progress, no_progress


@dataclass(frozen=True)
class Export:
    history: RewriteHistory  # with the steps that legalized the model
    verdicts: Sequence[Verdict]  # one for each step
    checks: Sequence[Check]  # of the file
    saved: bool = False
    file_notices: Sequence[str] = ()
    # How the outputs compare with the original's, if that was checked on every sample.
    against_original: Verdict | None = None

    @property
    def notices(self) -> list[str]:
        """What the user should know about the model and its file, though nothing failed."""
        return [*self.history.notices, *self.file_notices]

    @property
    def broken_steps(self) -> list[tuple[Step, Verdict]]:
        """The rewrites that broke their rule's guarantee."""
        steps = zip(self.history.steps, self.verdicts, strict=True)
        return [(step, verdict) for step, verdict in steps if step.rule.is_broken_by(verdict)]

    @property
    def problem(self) -> str:
        """Why the file should not be saved; empty if there is no problem."""
        if broken := self.broken_steps:
            step, verdict = broken[0]
            return f"{step.rule} changed values: {verdict.detail}"
        for check in self.checks:
            if check.verdict.differs:
                return f"{check.name}: {check.verdict.detail}"
        return ""


def export(
    loaded: LoadedModel,
    history: RewriteHistory,
    path: Path,
    *,
    verify: bool = True,
    force: bool = False,
    weights: bool = True,
    stop: threading.Event | None = None,
    progress: Progress = no_progress,
) -> Export:
    """Saves the final model of a history, unless a check fails and `force` is not set.

    Raises Error, naming the op, for a model that is invalid or that the target refuses.
    """
    target = target_of(path, history.context.target)
    progress("Legalizing")
    history = legalized(history, target, stop)
    require_accepted(history, target, target.format_refusal if force else target.refusal)
    if not force:
        _require_valid(history)
    if not (verify and weights):
        skipped = Verdict(Reason.SKIPPED, "--no-weights" if verify else "--no-verify")
        checks = [Check("against the original", skipped)]
        progress("Saving")
        notices = write_for(target, history.module, path, weights=weights)
        return Export(
            history, [skipped] * len(history.steps), checks, saved=True, file_notices=notices
        )
    with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
        with history.cache.spilling(), saving_memory(history.module):
            temporary = TemporaryModel(target, history.module, path, Path(folder))
            result = _verified(loaded, history, temporary, stop, progress)
        if result.problem and not force:
            for check in result.checks:
                if check.verdict.reason is Reason.REFUSED:
                    raise Error(check.verdict.detail)
            return result
        progress("Saving")
        return replace(result, saved=True, file_notices=temporary.save())


def _verified(
    loaded: LoadedModel,
    history: RewriteHistory,
    temporary: TemporaryModel,
    stop: threading.Event | None,
    progress: Progress,
) -> Export:
    checks, arrays = _file_checks(loaded, history, temporary, stop, progress)
    forget_file(history.module)
    if arrays is None or len(loaded.samples) > 1:
        verdicts = step_verdicts(loaded, history, progress)
    else:
        progress("Checking rewrites")
        verdicts = history.verdicts_on([arrays])
    covers_all = history.keeps_values and len(loaded.samples) <= MAX_SAMPLES
    overall = checks[0].verdict if covers_all else None
    return Export(history, verdicts, checks, against_original=overall)


def step_verdicts(
    loaded: LoadedModel, history: RewriteHistory, progress: Progress = no_progress
) -> list[Verdict]:
    """Returns each step's worst verdict over the model's samples."""
    samples = loaded.each_sample(progress, "Checking rewrites")
    return history.verdicts_on(each.arrays for each in samples)


def _require_valid(history: RewriteHistory) -> None:
    """Raises for an invalid op. A stale shape is allowed, since runtimes infer shapes again."""
    for graph in history.module.graphs.values():
        if invalid_nodes(graph) and (invalid := invalid_nodes(reinferred(graph))):
            node, problem = next(iter(invalid.items()))
            raise Error(f"{node.title} is invalid, so nothing was saved: {problem}")


def _file_checks(
    loaded: LoadedModel,
    history: RewriteHistory,
    temporary: TemporaryModel,
    stop: threading.Event | None,
    progress: Progress,
) -> tuple[list[Check], Sequence[Array] | None]:
    """Returns the checks of the temporary file, and the first input that the model runs on."""
    with temporary.naming_saved_path():
        verifier = Verifier(loaded, history, temporary.target, temporary.file, stop, progress)
    return list(verifier.checks()), verifier.probes[0].arrays if verifier.probes else None
