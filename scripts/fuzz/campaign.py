"""Runs cases in a child process, so that a crash or a hang is a finding like any other."""

from __future__ import annotations

import argparse
import contextlib
import faulthandler
import functools
import gc
import json
import os
import random
import re
import resource
import signal
import time
import traceback
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NoReturn, TextIO

import exercise
import mutations
import seeds

from onetui.ir import limits

# A case gets little memory and few loop iterations, so that a refusal does not look like a hang.
_MEMORY = 48 << 20
_CALLS = 100
_SECONDS = 6  # of processor time
_EXCESSIVE = 1 << 30  # a case that takes this much skipped the memory check
_TIMERS = (signal.SIGPROF, signal.SIGALRM)  # a deadlock takes no processor time
_STAGES = ("cases", "accepted", "ran")


class Campaign:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.out = arguments, arguments.out.resolve()
        self.scratch = self.out / "scratch"
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.findings: Counter[tuple[str, str]] = Counter()
        self.replayed = seeds.files_in(arguments.paths) if arguments.replay else []
        self.seeds = {} if arguments.replay else seeds.by_suffix(arguments.paths)
        self.end = len(self.replayed) if arguments.replay else arguments.cases
        self.deadline = time.monotonic() + 60 * arguments.minutes

    def run(self) -> int:
        exercise.warm_up(self.scratch)
        gc.freeze()
        start = 0
        with contextlib.suppress(KeyboardInterrupt):  # Ctrl+C ends it with the counts so far
            while start < self.end and time.monotonic() < self.deadline:
                start = self._supervise(start)
        print(f"{'reader':16}", *(f"{stage:>9}" for stage in _STAGES))
        for suffix, counts in sorted(self.counts.items()):
            print(f"{suffix:16}", *(f"{counts[stage]:9}" for stage in _STAGES))
        kinds = Counter(kind for kind, _ in self.findings)
        print(f"findings: {dict(kinds) or 'none'}, in {self.findings.total()} cases")
        return int(bool(self.findings))

    def _supervise(self, start: int) -> int:
        """Follows one child to its end. Returns the number of the next case."""
        reading, writing = os.pipe()
        log = self.scratch / "stderr"
        if (child := os.fork()) == 0:
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND), 2)
            self._work(start, os.fdopen(writing, "w", buffering=1))
        os.close(writing)
        number, path = start, None
        with os.fdopen(reading) as events:
            for event, *details in map(json.loads, events):
                if event == "next":
                    number, path = details[0], None
                    continue
                path = Path(details[0])
                if event == "finding":
                    self._record(path, *details[1:])
                else:
                    self.counts[seeds.suffix_of(path)][event] += 1
        if status := os.waitpid(child, 0)[1]:
            report = log.read_text(errors="replace")
            if path is None:
                print(f"case {number} could not be made: {report[-600:]}", flush=True)
            else:
                self._record(path, *_cause_of_death(status, report), report)
        return number + 1

    def _work(self, start: int, events: TextIO) -> NoReturn:
        def emit(*event: Any) -> None:
            print(json.dumps(event, default=str), file=events)

        try:
            for timer in _TIMERS:
                faulthandler.register(timer, chain=True)
            limits.CALLS = _CALLS
            baseline = _peak_memory()
            for number in range(start, self.end):
                emit("next", number)
                os.ftruncate(2, 0)
                _leave_free(_MEMORY)
                signal.setitimer(signal.ITIMER_PROF, _SECONDS)
                signal.alarm(20 * _SECONDS)
                if path := self._case(number):
                    emit("cases", path)
                    reached = functools.partial(lambda path, stage: emit(stage, path), path)
                    for finding in exercise.findings(path, self.scratch, reached):
                        emit("finding", path, *finding)
                    if _peak_memory() > baseline + _EXCESSIVE:
                        emit("finding", path, "memory", path.name, "took too much memory")
                if time.monotonic() > self.deadline or _peak_memory() > baseline + _EXCESSIVE // 2:
                    break
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _case(self, number: int) -> Path | None:
        if self.replayed:
            return self.replayed[number]
        rng = random.Random(f"{self.arguments.seed}:{number}")
        suffixes = self.arguments.only or [s for s in mutations.SHARES if s in self.seeds]
        (suffix,) = rng.choices(suffixes, [mutations.SHARES[s] for s in suffixes])
        path = self.scratch / f"case{suffix}"
        return path if mutations.write_case(path, self.seeds, rng) else None

    def _record(self, path: Path, kind: str, place: str, report: str) -> None:
        """Keeps the first case of each finding, beside its report."""
        self.findings[kind, place] += 1
        if self.findings[kind, place] == 1:
            kept = self.out / f"{kind}-{zlib.crc32(place.encode()):08x}{seeds.suffix_of(path)}"
            kept.write_bytes(path.read_bytes())
            kept.with_name(f"{kept.name}.report").write_text(f"{place}\n{report}", errors="replace")
            print(f"{kept.name}: {place}", flush=True)


def _leave_free(size: int) -> None:
    """Sets a memory limit that onetui obeys but Linux ignores, so the sanitizer still works."""
    resource.setrlimit(resource.RLIMIT_RSS, (cap := 2 * _EXCESSIVE, resource.RLIM_INFINITY))
    used = cap - limits.free_memory()
    resource.setrlimit(resource.RLIMIT_RSS, (used + size, resource.RLIM_INFINITY))


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def _cause_of_death(status: int, report: str) -> tuple[str, str]:
    if summary := re.search(r"SUMMARY: AddressSanitizer: (.*)", report):
        return "crash", summary[1]
    frames = re.findall(r'onetui/(\S+)", line \d+ in (\S+)', report)
    kind = "hang" if os.WTERMSIG(status) in _TIMERS else "crash"
    return kind, " < ".join(f"{file} {function}" for file, function in frames[:2])
