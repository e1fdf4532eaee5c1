"""The trials of one search, and what follows from them. Nothing here runs anything."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise

from harness.search.reproducers import Reproducer
from harness.search.trials import Changes, Trial, differences
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Need, doubt_about, rules_out
from harness.verdicts.evidence import CrashSites, Reach
from harness.verdicts.ranges import Extent, Verdict, decided, extents
from harness.verdicts.rating import need_against
from harness.verdicts.symptoms import Symptom


class Findings:
    """It never changes: `with_trial` gives a new one. A point may have been tried in several environments."""

    def __init__(
        self,
        reproducer: Reproducer,
        symptom: Symptom,
        subject: str = "",
        tried: Mapping[int, tuple[Trial, ...]] | None = None,
    ) -> None:
        self._reproducer, self._symptom, self._subject = reproducer, symptom, subject
        self._tried = dict(sorted((tried or {}).items()))
        self.trials = {index: some[0] for index, some in self._tried.items()}  # the one that speaks for it
        self.bad = {index: trial for index, trial in self.trials.items() if trial.bad}

    def with_trial(self, index: int, trial: Trial, model: Trial | None = None) -> "Findings":
        """It replaces a trial of the same environment. `model` is the neighbour whose packages it borrows."""
        earlier = self._tried.get(index, ())
        if earlier and model and model.bad and trial.differs_from(model):
            return self  # packages that were never meant to meet can crash in ways of their own

        def worth(one: Trial) -> tuple[object, ...]:
            if one.bad or not one.cell.outcome.is_evidence:
                return bool(one.bad), False
            changed = self.changes(one, model) if model else {}
            is_reached, has_passed = self.reach(one) is Reach.REACHED, one.cell.outcome is Outcome.PASS
            return False, True, is_reached, has_passed, "python" not in changed, -len(changed)

        tried = [trial if one.asked == trial.asked else one for one in earlier]
        tried += [trial] * all(one.asked != trial.asked for one in earlier)
        ranked = tuple(sorted(tried, key=worth, reverse=True) if earlier else tried)
        return Findings(self._reproducer, self._symptom, self._subject, self._tried | {index: ranked})

    def reach(self, trial: Trial) -> Reach:
        """How far a trial got that gave evidence and did not fail."""
        if self._reproducer.uncalled and not self.bad:
            return Reach.NOTHING_CALLED
        return self.sites.reach_of(trial.cell)

    @cached_property
    def leads(self) -> dict[int, Verdict]:
        """The verdicts that steer a search. Until a crash is seen, any error may turn out to be its fix."""
        hopeful = (Reach.REACHED,) if self.bad else (Reach.REACHED, Reach.UNKNOWN)
        return {
            index: Verdict.BAD
            if trial.bad
            else (Verdict.GOOD if self._reaches.get(index) in hopeful else Verdict.NO_EVIDENCE)
            for index, trial in self.trials.items()
        }

    @cached_property
    def verdicts(self) -> dict[int, Verdict]:
        """The verdicts that an answer may state: good only with the line reached, in enough attempts."""
        earned = {
            index: Verdict.GOOD
            if rules_out(self.trials[index].cell, self.need or Need(1))
            else Verdict.UNSURE
            for index, reach in self._reaches.items()
            if reach is Reach.REACHED
        }
        return dict.fromkeys(self.trials, Verdict.NO_EVIDENCE) | dict.fromkeys(self.bad, Verdict.BAD) | earned

    @cached_property
    def need(self) -> Need | None:
        """Every pass is held to the rarest crash, since each one stands for the unrun points around it."""
        return need_against((one.cell for one in self.bad.values()), self._symptom) if self.bad else None

    def doubt(self, index: int) -> str | None:
        """Why a point that ran without a crash proves less than it seems to."""
        reach = self._reaches.get(index)
        return (reach.value or doubt_about(self.trials[index].cell, self.need)) if reach else None

    def good(self) -> list[int]:
        return [index for index, lead in self.leads.items() if lead == Verdict.GOOD]

    def edges(self) -> list[tuple[int, int]]:
        """Each bad point that has a good one next to it among those run, and that good one."""
        pairs = pairwise(decided(self.leads))
        return [(a, b) if a in self.bad else (b, a) for a, b in pairs if (a in self.bad) != (b in self.bad)]

    def extents(self) -> list[Extent]:
        return extents(self.verdicts, self.differ)

    def boundaries(self) -> list[int]:
        """Both sides of both edges of every bad range."""
        return sorted(
            {index for one in extents(self.leads, self.differ) for index in one if index is not None}
        )

    def differ(self, one: int, other: int) -> bool:
        return self.trials[one].differs_from(self.trials[other])

    def changes(self, one: Trial, other: Trial) -> Changes:
        """What differs between two environments, besides the package that is searched."""
        return {
            n: pair for n, pair in differences(one.packages, other.packages).items() if n != self._subject
        }

    def across(self, bad: int, good: int) -> Changes:
        """What else differs across an edge, older side first, between its two most alike environments."""
        crashing = (one for one in self._tried[bad] if one.bad)
        pairs = ((one, self.trials[good]) if bad < good else (self.trials[good], one) for one in crashing)
        return min((self.changes(*pair) for pair in pairs), key=len)

    def passing_elsewhere(self, index: int) -> Trial | None:
        """A trial in which a point with a steady crash does not have it."""
        if index not in self.bad or self.bad[index].rate.is_flaky:
            return None
        others = (one for one in self._tried[index] if one.cell.outcome.is_evidence and not one.bad)
        return next((one for one in others if self.reach(one) is Reach.REACHED), None)

    @cached_property
    def sites(self) -> CrashSites:
        return CrashSites((one.cell for one in self.bad.values()), self._symptom, self._reproducer.files)

    @cached_property
    def _reaches(self) -> dict[int, Reach]:
        ran = {index: one for index, one in self.trials.items() if one.cell.outcome.is_evidence}
        return {index: self.reach(one) for index, one in ran.items() if not one.bad}
