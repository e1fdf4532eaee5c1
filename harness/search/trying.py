"""`try`: the reproducer in every combination of the releases that were named."""

from collections.abc import Mapping, Sequence
from itertools import product

from harness.reports.evidence import evidence_lines, most_telling
from harness.search import varying
from harness.search.grid import announce, points_of, run_point
from harness.search.listings import omissions
from harness.search.notes import known_cases, notes_on
from harness.search.questions import Question
from harness.search.replies import Reply, keeping, results_from, saved
from harness.search.request import Search
from harness.search.setups import Pins, Setups
from harness.search.trials import Trial, TrialRunner
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Need
from harness.verdicts.evidence import Reach
from harness.verdicts.rating import needs
from harness.verdicts.results import Results


def try_releases(search: Search) -> Reply:
    request, question = search.request, search.question()
    trials, points = search.trials(question), points_of(question)
    found: dict[int, Trial] = {}  # by point
    with keeping(lambda: _reply(search, question, trials, _in_order(found))):
        sweep(search, question, trials, points, found)
        varied, effects = varying.vary(trials, _in_order(found) if request.varies else [])
    reply = _reply(search, question, trials, varied or _in_order(found), effects)
    return saved(reply, request, trials, _turning_points(varied or _in_order(found), reply.results))


def sweep(
    search: Search, question: Question, trials: TrialRunner, points: Sequence[Pins], found: dict[int, Trial]
) -> None:
    """Puts each point's trial into `found` as it comes, then hunts if asked to, and confirms the passes."""
    setups = Setups(question, search.releases, points)
    announce(trials.progress, points)

    def run(index: int) -> None:
        hangs = any(one.cell.counts.keys() == {Outcome.HANG} for one in list(found.values()))
        found[index] = run_point(trials, setups, points[index], trials.reproducer.variant, one_hang=hangs)

    def passes() -> Mapping[int, tuple[Trial, Need]]:
        results = results_from(trials, _in_order(found), subjects=_subjects(question, _in_order(found)))
        needed = needs(results.cells, results.cases, trials.symptom)
        return {index: (one, needed[one.cell.key]) for index, one in found.items() if one.cell.key in needed}

    trials.each("running", run, range(len(points)))
    if search.request.hunt:
        trials.hunt(found, search.request.hunt, found.__setitem__)
    trials.confirm(passes, found.__setitem__)


def _in_order(found: Mapping[int, Trial]) -> list[Trial]:
    return [trial for _, trial in sorted(dict(found).items())]


def _subjects(question: Question, found: Sequence[Trial]) -> list[str]:
    """The question's packages, beginning with one whose version alone is seen to make the difference."""
    names = question.packages
    ran = [one for one in found if one.cell.outcome.is_evidence]
    sides = (
        {tuple(one.cell.packages.get(n) for n in names) for one in ran if bool(one.bad) == b} for b in (1, 0)
    )
    differing = (
        [n for n, a, b in zip(names, bad, good, strict=True) if a != b] for bad, good in product(*sides)
    )
    deciding = {some[0] for some in differing if len(some) == 1}
    return sorted(names, key=lambda name: name not in deciding)


def _reply(
    search: Search,
    question: Question,
    trials: TrialRunner,
    found: Sequence[Trial],
    effects: Sequence[varying.Effect] = (),
) -> Reply:
    is_idle = trials.reproducer.uncalled and not any(trial.bad for trial in found)
    idle = [one for one in found if is_idle and one.cell.outcome.is_evidence]
    doubts = {one.cell.key: Reach.NOTHING_CALLED.value for one in idle}
    results = results_from(trials, found, doubts, _subjects(question, found))
    known, cells = known_cases(found), [trial.cell for trial in found]
    yanked = [f"{one.name} {one.version}" for line in question.axes for one in line.releases if one.yanked]
    notes = [
        *([f"Yanked: {', '.join(yanked)}."] if yanked else []),
        *question.notes,
        *omissions(question.listing, cells),
        *notes_on(search.request, found),
        *varying.describe(effects),
        *known.values(),
    ]
    telling = most_telling([trial.cell for trial in found if trial.bad] or cells)
    has_passed = all(cell.outcome is Outcome.PASS and not cell.inconclusive for cell in results.cells)
    return Reply(
        results=results,
        lines=[*(evidence_lines(telling, trials.case.files) if telling else ()), *notes],
        fields={"yanked": yanked, "notes": notes, "conditions": effects, "known": list(known)},
        status=1 if any(trial.bad for trial in found) else 0 if has_passed else 3,
    )


def _turning_points(found: Sequence[Trial], results: Results) -> list[Trial]:
    """What is worth saving: the first variant that failed, on both sides of each change."""
    believed = {cell.key for cell in results.cells if cell.outcome.is_evidence and not cell.inconclusive}
    variant = next((trial.variant.name for trial in found if trial.bad), None)
    row = [trial for trial in found if trial.variant.name == variant and trial.cell.key in believed]
    states = [False, *(bool(trial.bad) for trial in row), False]
    return [trial for index, trial in enumerate(row) if len(set(states[index : index + 3])) > 1]
