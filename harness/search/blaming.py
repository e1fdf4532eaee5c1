"""`blame`: which of the differences between a good and a bad environment bring the crash."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.releases import Releases
from harness.reports.phrases import counts, one_line
from harness.search.answers import error_of
from harness.search.confidence import need_against
from harness.search.listings import Listing
from harness.search.minimizing import Subset, smallest
from harness.search.questions import ask
from harness.search.scripts import name_from
from harness.search.setups import Setups
from harness.search.sweeping import run_point
from harness.search.trials import Changes, Trial, Trials, differences
from harness.search.wording import changes_text
from harness.spec.model import Variant
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.rates import BLIND_ATTEMPTS, Need, shortfall


class Blame(Struct, frozen=True, kw_only=True):
    """Its fields are those that `blame --json` adds to the results."""

    culprits: tuple[str, ...] = ()
    differences: Changes = {}
    untested: tuple[str, ...] = ()  # culprits without which there was no evidence, so they may be innocent
    obstacle: str | None = None  # why there is no answer


def sides(
    trials: Trials,
    releases: Releases,
    listings: Sequence[Listing],
    companions: Sequence[str],
    python: str | None,
    variant: Variant,
) -> list[Trial]:
    """The good list and the bad one, on one Python unless they name two."""
    script, named = trials.script, [listing.python for listing in listings if listing.python]
    if python is None and len(named) < len(listings):
        both = Listing(lines=tuple(line for listing in listings for line in listing.lines))
        question = ask(releases, script, (), companions, listing=both)
        minors = Setups(question, releases, [()]).minors(()) or list(question.pythons)
        python = named[0] if named else question.pythons[minors[0]]

    def run(side: tuple[str, Listing]) -> Trial:
        question = ask(releases, script, (), companions, python, listing=side[1])
        return run_point(trials, Setups(question, releases, [()]), (), variant, name=side[0])

    return trials.side_by_side(run, zip(("good", "bad"), listings, strict=True))


class Blaming:
    def __init__(self, trials: Trials, good: Trial, bad: Trial) -> None:
        self._trials, self._good, self._bad = trials, good, bad
        self._base = trials.wheels(good.environment)
        self._changes = differences(self._base, trials.wheels(bad.environment))
        self._mixes: dict[Subset, Trial] = {}
        self._unsure: set[Subset] = set()

    @property
    def found(self) -> list[Trial]:
        return [self._good, *self._mixes.values(), self._bad]

    def trial_of(self, subset: Subset) -> Trial:
        return next((one for key, one in self._mixes.items() if set(key) == set(subset)), self._bad)

    def search(self) -> Blame:
        if obstacle := self._obstacle():
            return Blame(differences=self._changes, obstacle=obstacle)
        # What the script imports is the likeliest, and the first half is tried first.
        names = sorted(self._changes, key=lambda name: name not in self._trials.script.imported_names)
        culprits = smallest(names, self._first_crashing)
        untested = [name for name in culprits if tuple(c for c in culprits if c != name) in self._unsure]
        return Blame(culprits=tuple(sorted(culprits)), differences=self._changes, untested=tuple(untested))

    def _obstacle(self) -> str | None:
        for side, trial in (("good", self._good), ("bad", self._bad)):
            if trial.verdict == "no evidence":
                return f"The {side} list gave no evidence. {trial.cell.reason}"
        if not self._bad.bad:
            self._bad = self._trials.confirm(self._bad, Need(BLIND_ATTEMPTS, 0, ""))
        if not self._bad.bad:
            ending = f" It ends in {error}" if (error := error_of(self._bad)) else ""
            swapped = " The good list does: are the two swapped?" if self._good.bad else ""
            return f"The bad list does not crash: {counts(self._bad.cell.counts)}.{ending}{swapped}"
        self._good, is_sure = self._confirmed(self._good)
        if self._good.bad and not self._good.differs_from(self._bad):
            return f"The good list crashes too: {counts(self._good.cell.counts)}."
        if not is_sure:
            return "The crash comes and goes, and the good list had too few attempts to rule it out."
        return None if self._changes else "Both lists come to the same packages."

    def _confirmed(self, trial: Trial) -> tuple[Trial, bool]:
        if trial.verdict != "good":
            return trial, trial.verdict == "bad"
        is_exact = bool(self._trials.runner.conditions.attempts)
        need = need_against([self._bad], trial, is_edge=False, is_exact=is_exact)
        trial = self._trials.confirm(trial, need)
        return trial, bool(trial.bad) or not any(shortfall(trial.cell, need))

    def _first_crashing(self, subsets: list[Subset]) -> Subset | None:
        width = self._trials.runner.cores.count
        for start in range(0, len(subsets), width):
            batch = subsets[start : start + width]
            new = [subset for subset in batch if subset not in self._mixes]
            numbered = list(enumerate(new, len(self._mixes) + 1))
            self._mixes |= zip(
                new, self._trials.side_by_side(lambda job: self._mix(*job), numbered), strict=True
            )
            for subset in batch:
                if self._mixes[subset].bad and subset not in self._unsure:
                    return subset
        return None

    def _mix(self, number: int, subset: Subset) -> Trial:
        """The good environment with these changes."""
        good, bad = self._good.environment, self._bad.environment
        versions = self._base | {name: self._changes[name][1] for name in subset}
        environment = replace(
            good,
            name=name_from(
                f"mix-{number}-{'-'.join(subset) if len(subset) <= 3 else f'{len(subset)}-changes'}"
            ),
            python=bad.python if "python" in subset else good.python,
            pypi=tuple(
                f"{name}==={version}" for name, version in versions.items() if version and name != "python"
            ),
            date=max(filter(None, (good.date, bad.date)), default=None),
        )
        is_hang = self._bad.cell.outcome is Outcome.HANG and not self._bad.is_flaky
        trial, is_sure = self._confirmed(
            self._trials.first_with_evidence([environment], self._bad.variant, one_hang=is_hang)
        )
        # Packages that were never meant to meet can fail in ways of their own, before the crash is reached.
        is_new_error = trial.verdict == "good" and error_of(trial) and not error_of(self._good)
        if not is_sure or is_new_error or trial.differs_from(self._bad):
            self._unsure.add(subset)
        return trial


def describe(blame: Blame, crashing: Trial, good: Trial) -> Iterator[str]:
    if blame.obstacle:
        yield f"No answer. {one_line(blame.obstacle, 1000)}"
        return
    changes = changes_text({name: blame.differences[name] for name in blame.culprits})
    what = crashing.cell.signature or (error_of(crashing) if not crashing.cell.bad else crashing.cell.outcome)
    together = " It takes them together." if len(blame.culprits) > 1 and not blame.untested else ""
    total = counted(len(blame.differences), "change")
    yield f"Of {total}, this brings the crash: {changes} ({what}).{together}"
    if blame.untested:
        yield f"{listed(blame.untested)} may be innocent: the rest gave no evidence without that change."
    if error := error_of(good):
        yield f"The good list ends in {one_line(error, 300)}"
