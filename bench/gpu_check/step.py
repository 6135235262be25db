"""A part of the check is a list of steps, which share its time."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from .process import Failure


class Unavailable(Exception):
    """The host or the bundle lacks something that a step needs."""


@dataclass
class Attempt:
    """One run of a step: what it is given, and what comes of it."""

    name: str
    deadline: float  # On time.monotonic().
    only: Sequence[str] = ()
    log: list[str] = field(default_factory=list)
    passed: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    unavailable: str | None = None
    seconds: float = 0

    def wants(self, *names: str) -> bool:
        """Whether --only leaves in what goes by any of these names."""
        return self.wants_all() or self._matches(names)

    def wants_all(self) -> bool:
        return not self.only or self._matches([self.name])

    def deadline_within(self, seconds: float) -> float:
        return min(self.deadline, time.monotonic() + seconds)

    def did_anything(self) -> bool:
        return bool(self.passed or self.skipped or self.failures)

    def summary(self) -> list[str]:
        if self.unavailable:
            return [f"{self.name}: not run; {self.unavailable}"]
        counts = {"passed": self.passed, "failed": len(self.failures), "skipped": self.skipped}
        tally = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
        verdict = "FAILED" if self.failures else "passed"
        headline = f"{self.name}: {verdict} ({tally}), {self.seconds:.0f} s"
        return [headline, *(f"  {failure}" for failure in self.failures)]

    def _matches(self, names: Sequence[str]) -> bool:
        # A parametrised Python test's name has brackets, which a pattern would take for a set.
        return any(name == each or fnmatchcase(name, each) for name in names for each in self.only)


@dataclass(frozen=True)
class Step:
    name: str
    seconds: int  # Kept for it, whatever the steps before it do.
    run: Callable[[Attempt], None]


def run_steps(steps: Sequence[Step], seconds: float, only: Sequence[str]) -> Iterator[Attempt]:
    """Each step may use all the time that is not kept for a later one."""
    end = time.monotonic() + seconds
    for number, step in enumerate(steps):
        kept = 0 if only else sum(later.seconds for later in steps[number + 1 :])
        attempt = Attempt(step.name, end - kept, only)
        start = time.monotonic()
        try:
            step.run(attempt)
        except Unavailable as why:
            attempt.unavailable = str(why)
        except Exception as why:  # Nothing may cost the other steps their turn.
            attempt.failures.append(str(why) if isinstance(why, Failure) else repr(why))
        attempt.seconds = time.monotonic() - start
        if not attempt.did_anything() and not attempt.unavailable and attempt.wants_all():
            attempt.failures.append("it found nothing to run")
        if attempt.did_anything() or attempt.unavailable:
            yield attempt
