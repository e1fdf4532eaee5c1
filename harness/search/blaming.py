"""`blame`: which of the differences between a good and a bad environment bring the crash."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.inventory import VersionList
from harness.reports.evidence import evidence_lines
from harness.reports.phrases import counts, one_line
from harness.search import varying
from harness.search.answer_text import changes_text
from harness.search.comparing import compared, pair_of
from harness.search.grid import run_point
from harness.search.listings import Listing, listing_of, omissions
from harness.search.minimizing import Subset, smallest
from harness.search.notes import known_cases, notes_on
from harness.search.questions import Question, ask
from harness.search.replies import Reply, keeping, results_from
from harness.search.request import Search
from harness.search.setups import Setups, environment_name
from harness.search.trials import Changes, Trial, TrialRunner, differences
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.confidence import BLIND_NEED
from harness.verdicts.ranges import Verdict

_MOST_SUBJECTS = 3


class Blame(Struct, frozen=True, kw_only=True):
    """Its fields are those that `blame --json` adds to the results."""

    culprits: tuple[str, ...] = ()
    differences: Changes = {}
    untested: tuple[str, ...] = ()  # culprits without which there was no evidence, so they may be innocent
    obstacle: str | None = None  # why there is no answer


def blame_changes(search: Search, lists: Sequence[VersionList]) -> Reply:
    """`lists` are the good one and the bad one."""
    sides = _questions(search, [listing_of(search.releases, one) for one in lists])
    changed = [name for name, version in lists[1].pins.items() if lists[0].pins.get(name) != version]
    changed.sort(key=lambda name: name not in sides[1].imported)
    trials = search.trials(sides[1], changed[:_MOST_SUBJECTS])
    setups = {
        name: Setups(one, search.releases, [()]) for name, one in zip(("good", "bad"), sides, strict=True)
    }
    for variant in varying.to_search(trials, search.request.varies):
        jobs = [(setups[name], (), variant, name) for name in setups]
        good, bad = trials.each("running", lambda job: run_point(trials, *job), jobs)
        if bad.bad or not bad.cell.outcome.is_evidence:
            break
    mixer = Mixer(trials, good, bad, sides[1].imported)
    with keeping(lambda: _reply(search, sides, mixer, mixer.so_far())):
        blame = mixer.search(search.request.hunt)
        crashing = mixer.trial_of(blame.culprits)
        varied, effects = varying.vary(trials, [crashing] if search.request.varies and crashing.bad else [])
    return _reply(search, sides, mixer, blame, varied, effects)


def _questions(search: Search, listings: Sequence[Listing]) -> list[Question]:
    """One for each list, on one Python unless the lists name two."""
    request = search.request

    def question(listing: Listing, python: str | None) -> Question:
        return ask(search.releases, request.reproducer, (), request.companions, python, listing=listing)

    python, named = request.python, [listing.python for listing in listings if listing.python]
    if python is None and len(named) < len(listings):
        both = question(Listing(lines=tuple(line for one in listings for line in one.lines)), None)
        python = named[0] if named else Setups(both, search.releases, [()]).python_for(())
    return [question(listing, python) for listing in listings]


class Mixer:
    """Runs the good environment with some of the bad one's changes, to find the fewest that crash."""

    def __init__(self, trials: TrialRunner, good: Trial, bad: Trial, imported: frozenset[str]) -> None:
        self.trials, self.good, self.bad = trials, good, bad
        self.mixes: dict[Subset, Trial] = {}
        self._imported = imported
        self._changes = differences(good.packages, bad.packages)

    def search(self, hunt: float | None = None) -> Blame:
        if obstacle := self._obstacle(hunt):
            return Blame(differences=self._changes, obstacle=obstacle)
        # What the reproducer imports is the likeliest, and the first half is tried first.
        names = sorted(self._changes, key=lambda name: name not in self._imported)
        culprits = smallest(names, self._first_crashing)
        rests = {name: self.mixes.get(tuple(c for c in culprits if c != name)) for name in culprits}
        untested = [name for name, rest in rests.items() if rest and self._verdict(rest) != Verdict.GOOD]
        return Blame(culprits=tuple(sorted(culprits)), differences=self._changes, untested=tuple(untested))

    def so_far(self) -> Blame:
        crashing = [key for key, trial in list(self.mixes.items()) if self._verdict(trial) == Verdict.BAD]
        fewest = listed(min(crashing, key=len, default=list(self._changes)), 12)
        seen = f" The fewest changes seen to crash: {fewest}." if self.bad.bad else ""
        return Blame(differences=self._changes, obstacle=f"The search was interrupted.{seen}")

    def trial_of(self, subset: Subset) -> Trial:
        return next((one for key, one in self.mixes.items() if set(key) == set(subset)), self.bad)

    def _obstacle(self, hunt: float | None) -> str | None:
        """Makes sure of both lists. Gives the sentence that says why they cannot be compared, if so."""
        for side, trial in (("good", self.good), ("bad", self.bad)):
            if not trial.cell.outcome.is_evidence:
                return f"The {side} list gave no evidence. {trial.cell.reason}"
        if hunt:
            self.trials.hunt({0: self.bad}, hunt, lambda _, trial: setattr(self, "bad", trial))
        self.bad = self.trials.confirmed(self.bad, BLIND_NEED)
        if not self.bad.bad:
            ending = f" It ends in {self.bad.raises}" if self.bad.raises else ""
            swapped = " The good list does: are the two swapped?" if self.good.bad else ""
            return f"The bad list does not crash: {counts(self.bad.cell.counts)}.{ending}{swapped}"
        self.good = compared(self.trials, self.bad, self.good, is_edge=True).trials[1]
        if self.good.bad and not self.good.differs_from(self.bad):
            return f"The good list crashes too: {counts(self.good.cell.counts)}."
        if not self.good.bad and self._verdict(self.good) != Verdict.GOOD:
            return f"The good list does not crash, but {pair_of(self.trials, self.bad, self.good).doubt(1)}."
        return None if self._changes else "Both lists come to the same packages."

    def _verdict(self, trial: Trial) -> Verdict:
        """Packages that were never meant to meet can fail in ways of their own, which says nothing."""
        return (
            Verdict.NO_EVIDENCE
            if trial.differs_from(self.bad)
            else pair_of(self.trials, self.bad, trial).verdicts[1]
        )

    def _first_crashing(self, subsets: list[Subset]) -> Subset | None:
        width = self.trials.runner.cores.count
        for start in range(0, len(subsets), width):
            batch = subsets[start : start + width]
            new = list(enumerate((one for one in batch if one not in self.mixes), len(self.mixes) + 1))
            mixed = self.trials.each("mixing", lambda job: (job[1], self._mix(*job)), new)
            self.mixes |= dict(mixed)
            if found := next((one for one in batch if self._verdict(self.mixes[one]) == Verdict.BAD), None):
                return found
        return None

    def _mix(self, number: int, subset: Subset) -> Trial:
        good, bad = self.good.environment, self.bad.environment
        versions = self.good.packages | {name: self._changes[name][1] for name in subset}
        which = "-".join(subset) if len(subset) <= _MOST_SUBJECTS else f"{len(subset)}-changes"
        environment = replace(
            good,
            name=environment_name(f"mix-{number}-{which}"),
            python=bad.python if "python" in subset else good.python,
            pypi=tuple(f"{name}==={one}" for name, one in versions.items() if one and name != "python"),
            date=max(filter(None, (good.date, bad.date)), default=None),
            glibc=max(good.glibc, bad.glibc),
        )
        is_hang = self.bad.cell.counts.keys() == {Outcome.HANG}
        trial = self.trials.run([environment], self.bad.variant, one_hang=is_hang)
        return compared(self.trials, self.bad, trial).trials[1]


def _reply(
    search: Search,
    sides: Sequence[Question],
    mixer: Mixer,
    blame: Blame,
    varied: Sequence[Trial] = (),
    effects: Sequence[varying.Effect] = (),
) -> Reply:
    ends, crashing = [mixer.good, mixer.bad], mixer.trial_of(blame.culprits)
    known = known_cases([crashing])
    left_out = (omissions(side.listing, [end.cell]) for side, end in zip(sides, ends, strict=True))
    notes = [
        *dict.fromkeys(note for some in left_out for note in some),
        *notes_on(search.request, ends),
        *varying.describe(effects),
        *known.values(),
    ]
    said = list(_sentences(blame, crashing, mixer.good))
    found = [mixer.good, *mixer.mixes.values(), mixer.bad, *varied]
    return Reply(
        results=results_from(mixer.trials, found, subjects=blame.culprits),
        lines=[*evidence_lines(crashing.cell, mixer.trials.case.files), *notes, *said],
        fields=asdict(blame) | {"answer": said, "notes": notes, "conditions": effects, "known": list(known)},
        status=3 if blame.obstacle else 0,
    )


def _sentences(blame: Blame, crashing: Trial, good: Trial) -> Iterator[str]:
    if blame.obstacle:
        yield f"No answer. {one_line(blame.obstacle, 1000)}"
        return
    changes = changes_text({name: blame.differences[name] for name in blame.culprits})
    what = crashing.cell.signature or (crashing.cell.outcome if crashing.cell.bad else crashing.raises)
    together = " It takes them together." if len(blame.culprits) > 1 and not blame.untested else ""
    total = counted(len(blame.differences), "change")
    yield f"Of {total}, this brings the crash: {changes} ({what}).{together}"
    if blame.untested:
        yield f"{listed(blame.untested)} may be innocent: the rest gave no evidence without that change."
    ending = f", and ends in {one_line(good.raises, 300)}" if good.raises else "."
    yield f"The good list does not have it in {counted(good.cell.total, 'attempt')}{ending}"
