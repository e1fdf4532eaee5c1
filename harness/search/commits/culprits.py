"""Finding the one commit at which a crash comes or goes, between two commits that need not be in line."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.environments.building.sources import is_aside
from harness.search.axes import Point
from harness.search.bisection import Bisection
from harness.search.commits.answers import Change, CommitAnswer, TriedCommit
from harness.search.commits.builds import CommitBuilds
from harness.search.commits.history import DEEPEN, History
from harness.search.commits.strategy import Narrowing, stack_files, weights_of
from harness.search.findings import Findings
from harness.search.strategy import Strategy
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import Environment, Variant
from harness.verdicts.ranges import Verdict
from harness.verdicts.rating import need_against

# Each build uses every core for a part of its time, so more at once would only do more work.
_MOST_AT_ONCE = 2


class CommitAxis:
    """A line of commits. All have the same other packages, so there is nothing to hold alike or to vary."""

    def __init__(self, builds: CommitBuilds, line: Sequence[str], takes_shortcuts: bool) -> None:
        self._builds, self._line, self._takes_shortcuts = builds, line, takes_shortcuts
        self.name = builds.name
        self.points: Sequence[Point] = [Point(commit[:10]) for commit in line]

    def environments(self, index: int) -> Iterable[Environment]:
        commit = self._line[index]
        yield self._builds.environment(commit, self._takes_shortcuts)
        if commit in self._builds.shortcuts:  # it may be the shortcut's fault that there was no evidence
            yield self._builds.environment(commit, takes_shortcuts=False)

    def like(self, index: int, model: Environment) -> Sequence[Environment]:
        return ()

    def on_other_pythons(self, index: int, tried: Environment) -> Sequence[Sequence[Environment]]:
        return ()


class KnownCrash(NamedTuple):
    """What the releases at the two ends showed."""

    trial: Trial  # of the one that crashes
    is_fix: bool


class Gap(NamedTuple):
    """The change lies after `before`, and at `after` at the latest. Both were run."""

    is_fix: bool
    before: str
    after: str
    candidates: tuple[str, ...]
    reason: str | None = None  # why it is not down to one commit
    merge: str | None = None
    remarks: tuple[str, ...] = ()


class CulpritSearch:
    """First `compare_ends`, then `find`. There is an `answer` at any moment, even after an interruption."""

    def __init__(
        self,
        trials: TrialRunner,
        variant: Variant,
        history: History,
        builds: CommitBuilds,
        old: str,
        new: str,
    ) -> None:
        self._trials, self._variant, self._history, self._builds = trials, variant, history, builds
        self._old, self._new = old, new
        self._in_range = tuple(history.between([old], new))
        self._files = list(history.repository.tree(new))
        # Builds with cargo wait for each other, so trying two at a time would only take more of them.
        takes_turns = any(path.endswith("Cargo.toml") and not is_aside(path) for path in self._files)
        self._width = 1 if takes_turns else min(trials.runner.cores.count, _MOST_AT_ONCE)
        self._suspect_files: list[str] = []
        self._gap: Gap | None = None
        self._takes_shortcuts = self._is_overturned = False
        self._made: set[str] = set()  # the merges that we made, which the repository does not have
        self.tried: dict[str, Trial] = {}
        self.is_fix: bool | None = None  # known once the ends are seen to differ

    def compare_ends(self, known: KnownCrash | None, hunt: float | None) -> str | None:
        """Says why there is nothing to search, if so."""
        ends = [self._old, self._new]
        # The first build fills the compiler's cache for the second, unless it has too few files to share.
        units = [path for path in self._files if _is_compiled_alone(path)]
        at_once = self._width if len(units) <= self._width else 1
        findings = self._run(ends, _both_ends(at_once), hunt)
        expected = ends[bool(known and not known.is_fix)]
        if known and not findings.bad and self.tried[expected].cell.outcome.is_evidence:
            need = need_against([known.trial.cell], self._trials.symptom)
            self.tried[expected] = self._trials.confirmed(self.tried[expected], need)
            findings = self._run(ends, _both_ends(1))
        for index, commit in enumerate(ends):
            if findings.leads[index] == Verdict.NO_EVIDENCE:
                return _no_evidence(commit, findings, index)
        old, new = (commit[:10] for commit in ends)
        if len(findings.bad) != 1:
            both = "Both {} and {} crash" if findings.bad else "Neither {} nor {} crashes"
            return f"{both.format(old, new)} when built here."
        [(index, bad)] = findings.bad.items()
        if known and (known.is_fix != (index == 0) or bad.differs_from(known.trial)):
            return (
                f"Built here, {ends[index][:10]} has another crash than the releases: {bad.cell.signature}."
            )
        self.is_fix, self._suspect_files = index == 0, stack_files(bad.cell)
        return None

    def find(self) -> None:
        assert self.is_fix is not None
        change = "goes" if self.is_fix else "comes"
        self._trials.progress.say(f"The ends differ when built here. Looking for where the crash {change}.")
        self._takes_shortcuts = True
        self._gap = self._settled(self.is_fix)
        self._takes_shortcuts = False
        if not self._holds_without_shortcuts(self._gap):
            self._trials.progress.say("Real builds do not bear that out. Searching again, with those alone.")
            self._gap = None
            for commit in self._builds.shortcuts:
                self.tried.pop(commit, None)
            self._gap = self._settled(self.is_fix)

    def answer(self, change: Change, reason: str | None = None) -> CommitAnswer:
        """`reason` says why the search did not end. `change` is the one that was looked for."""
        tried = tuple(
            TriedCommit(
                commit=commit,
                counts={str(outcome): count for outcome, count in trial.cell.counts.items()},
                built=commit in self._builds.built,
                reason=trial.cell.reason,
            )
            for commit, trial in self.tried.items()
        )
        gap = self._gap or Gap(change == "fixed", self._old, self._new, self._in_range)
        reason = reason or gap.reason
        commit = None if reason else self._history.commit(gap.candidates[-1])
        return CommitAnswer(
            change="fixed" if gap.is_fix else "introduced",
            commit=commit and commit.hash,
            candidates=() if commit else tuple(one for one in gap.candidates if one not in self._made),
            subject=commit and commit.subject,
            author=commit and commit.author,
            date=commit and commit.written[:10],
            parent=gap.before if commit and gap.before in commit.parents else None,
            merge=gap.merge,
            in_range=len(self._in_range),
            tried=tried,
            flavour=self._builds.flavour,
            reason=reason,
            remarks=(*gap.remarks, *(self._submodules_moved(gap) if commit else ())),
        )

    def _settled(self, is_fix: bool) -> Gap:
        """Searches again while a commit that had passed turns out to crash, since the search rested on it."""
        while True:
            self._is_overturned = False
            gap = self._search(self._old, self._new, is_fix)
            if not self._is_overturned:
                return gap

    def _search(self, old: str, new: str, is_fix: bool, branch: str | None = None) -> Gap:
        """From `old` to `new`, by way of the commit at which they forked. `branch` is a parent of `new`."""
        history = self._history
        if not (fork := history.fork(old, branch or new)):
            why = DEEPEN if history.repository.is_shallow else "Their histories have nothing in common."
            return Gap(is_fix, old, new, tuple(history.between([old], new)), why)
        line = list(dict.fromkeys([old, fork, *history.descent(fork, branch or new), new]))
        gap = self._narrow(line, is_fix)
        if gap.before == old and gap.after == fork and branch:
            return self._search_as_merged(old, new, line[2:-1], is_fix)
        if gap.before == old and gap.after == fork:
            return self._search_old_branch(old, fork, new, is_fix)
        if gap.reason:
            return gap
        if gap.before != branch:
            for parent in history.commit(gap.after).parents:
                if not history.is_ancestor(parent, gap.before):
                    inner = self._search(gap.before, gap.after, is_fix, parent)
                    if inner.reason or inner.candidates != (gap.after,):
                        return inner._replace(merge=None if inner.reason else gap.after)
        is_merge = len(history.commit(gap.after).parents) > 1
        remarks = (f"{gap.after[:10]} is a merge. The change comes with it, and with none of its parents.",)
        before = old if gap.before == branch else gap.before
        return Gap(is_fix, before, gap.after, (gap.after,), remarks=remarks if is_merge else ())

    def _search_as_merged(self, old: str, merge: str, branch: Sequence[str], is_fix: bool) -> Gap:
        """A branch that forked before `old` got its behaviour shows nothing alone, so it is merged first."""
        merges = {made: commit for commit in branch if (made := self._history.merged(old, commit))}
        stands_for = {old: old, **merges, merge: merge}
        self._made.update(merges)
        gap = self._narrow(list(stands_for), is_fix)
        candidates = tuple(self._history.between([old, stands_for[gap.before]], stands_for[gap.after]))
        if gap.reason or len(candidates) > 1:
            reason = gap.reason or "They do not show it on their own branch, and cannot be merged one by one."
            return gap._replace(candidates=candidates, reason=reason)
        remark = f"Its branch shows nothing alone, so its commits were run as merged into {old[:10]}."
        return gap._replace(candidates=candidates, remarks=(remark,))

    def _search_old_branch(self, old: str, fork: str, new: str, is_fix: bool) -> Gap:
        """The fork is like `new`, so the branch of `old` made the opposite change: often a backport."""
        opposite = self._search(fork, old, not is_fix)
        original = None if opposite.reason else self._history.copy_of(opposite.candidates[-1], fork, new)
        if original:
            findings = self._run([old, original], _both_ends(1))
            if findings.leads[0] == findings.leads[1]:
                return self._search(original, new, is_fix)
        what = "the crash" if is_fix else "the fix"
        remark = f"That is on the branch of {old[:10]}. Nothing shows that {new[:10]} ever had {what}."
        return opposite._replace(remarks=(*opposite.remarks, remark))

    def _narrow(self, line: Sequence[str], is_fix: bool) -> Gap:
        """Both ends of the line have been run."""
        paths = ([change.path for change in changes] for changes in self._history.steps(line))
        strategy = Narrowing(weights_of(list(paths), self._suspect_files), is_fix, self._width)
        bisection = self._bisection(line, strategy)
        try:
            bisection.search()
        finally:
            self._keep(line, bisection.findings)
            self._gap = self._gap_in(line, strategy, bisection.findings, is_fix)
        return self._gap

    def _gap_in(self, line: Sequence[str], strategy: Narrowing, findings: Findings, is_fix: bool) -> Gap:
        found = strategy.gap(findings.verdicts, findings.differ)
        low, high = found or (0, len(line) - 1)
        holes = [index for index in findings.trials if low < index < high]
        reason = None
        if not found:
            good_end = line[-1 if is_fix else 0]
            reason = f"{good_end[:10]} cannot be shown to be free of the crash, which comes and goes."
        elif holes:
            reason = _no_evidence(line[holes[0]], findings, holes[0])
        elif high - low > 1:
            reason = "The search did not end."
        candidates = self._history.between([line[0], line[low]], line[high])
        return Gap(is_fix, line[low], line[high], tuple(candidates), reason)

    def _holds_without_shortcuts(self, gap: Gap) -> bool:
        """Runs real builds of the gap's two sides, and says whether they end as before."""
        sides = [gap.before, gap.after]
        before = {commit: self.tried.pop(commit) for commit in sides if commit in self._builds.shortcuts}
        if not before:
            return True
        findings = self._run(sides, _both_ends(self._width))
        bad = sides[not gap.is_fix]
        if bad in before and not self.tried[bad].bad and before[bad].rate.is_flaky:
            need = need_against([before[bad].cell], self._trials.symptom)
            self.tried[bad] = self._trials.confirmed(self.tried[bad], need)
            findings = self._run(sides, _both_ends(1))
        is_same_crash = not self.tried[bad].differs_from(before.get(bad, self.tried[bad]))
        return is_same_crash and bool(self.tried[bad].bad) and findings.verdicts[gap.is_fix] == Verdict.GOOD

    def _run(self, line: Sequence[str], strategy: Strategy, hunt: float | None = None) -> Findings:
        bisection = self._bisection(line, strategy, hunt)
        try:
            return bisection.search()
        finally:
            self._keep(line, bisection.findings)

    def _bisection(self, line: Sequence[str], strategy: Strategy, hunt: float | None = None) -> Bisection:
        """It starts with what is known of the line's commits."""
        bisection = Bisection(
            self._trials,
            CommitAxis(self._builds, line, self._takes_shortcuts),
            strategy,
            self._variant,
            hunt=hunt,
        )
        for index, commit in enumerate(line):
            if commit in self.tried:
                trial = self.tried[commit]._replace(preparing=0)  # its build earns extra attempts only once
                bisection.findings = bisection.findings.with_trial(index, trial)
        return bisection

    def _keep(self, line: Sequence[str], findings: Findings) -> None:
        passed = {commit for commit, trial in self.tried.items() if not trial.bad}
        self._is_overturned |= any(line[index] in passed for index in findings.bad)
        self.tried |= {line[index]: trial for index, trial in findings.trials.items()}

    def _submodules_moved(self, gap: Gap) -> Iterable[str]:
        for change in self._history.steps([gap.before, gap.after])[0]:
            if change.is_submodule and change.status == "M":
                yield f"It moves the submodule {change.path} from {change.old[:10]} to {change.new[:10]}."


def _both_ends(at_once: int) -> Strategy:
    """The strategy for a line of two commits."""
    return lambda verdicts, differ: [index for index in (0, 1) if index not in verdicts][:at_once]


def _is_compiled_alone(path: str) -> bool:
    return path.endswith((".c", ".cc", ".cpp", ".pyx", ".rs")) and not is_aside(path)


def _no_evidence(commit: str, findings: Findings, index: int) -> str:
    trial = findings.trials[index]
    if trial.bad:
        return f"{commit[:10]} has another crash: {trial.cell.signature or trial.cell.outcome}."
    ending = f" It ends in {trial.raises}" if trial.raises else ""
    why = trial.cell.reason or f"{findings.doubt(index)}.{ending}"
    return f"There is no evidence for {commit[:10]}: {why}"
