"""What changed between two tables, told from the noise of a flaky rate, and the history that this takes."""

from collections.abc import Callable, Sequence
from typing import get_args

from msgspec.structs import replace

from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Rate, luck
from harness.verdicts.outcomes import summed_up
from harness.verdicts.results import Cell, CellKey, Change, ChangeKind, Gap, PastNight, Results
from harness.verdicts.signatures import same_crash
from harness.verdicts.summaries import is_clear

HISTORY = 14  # runs kept for each cell
CHANCE = 0.02  # a difference that luck gives more often than this is noise
_MOST_PACKAGES = 4
_CHANGED = {"case": "the case or its options changed", "lock": "the lock changed", "base": "the base changed"}

_Finding = tuple[ChangeKind, str]


def with_history(old: Results, new: Results) -> Results:
    """`new`, with its changes since `old`, and with `old` added to each cell's history."""
    pasts = _pasts(old, new)
    gaps = [
        Gap(case=key[0], variant=key[1], environment=key[2], history=pasts[key][-HISTORY:])
        for key in new.missing()
        if key in pasts
    ]
    cells = (
        replace(cell, history=pasts[cell.key][-HISTORY:])
        if cell.key in pasts and cell.outcome is not Outcome.SKIPPED
        else cell
        for cell in new.cells
    )
    held = {one.name: one.last_packages for one in old.environments}
    held |= {cell.environment: cell.packages for cell in old.cells if cell.outcome.is_evidence}
    present = {cell.environment for cell in new.cells}
    environments = (
        one if one.name in present else replace(one, last_packages=held.get(one.name, {}))
        for one in new.environments
    )
    return replace(
        new,
        environments=tuple(environments),
        cells=tuple(cells),
        gaps=tuple(gaps),
        changes=changes(old, new) if old.cells else (),
    )


def changes(old: Results, new: Results) -> tuple[Change, ...]:
    """The most urgent first. A cell that has left the matrix is no change."""
    before, pasts = {cell.key: cell for cell in old.cells}, _pasts(old, new)
    deciding = {case.name: case.packages for case in new.cases}
    found: dict[CellKey, _Finding] = {}
    for cell in new.cells:
        earlier = before.get(cell.key)
        if cell.outcome is Outcome.SKIPPED and cell.key not in pasts:
            continue
        if earlier and _is_kept(earlier, cell):
            if cell.failed_rerun and not earlier.failed_rerun:
                found[cell.key] = "lost evidence", f"a rerun was {cell.failed_rerun.outcome}"
        elif finding := _compare(earlier, pasts.get(cell.key, ()), cell):
            causes = _causes(earlier, cell, deciding.get(cell.case, ())) if earlier else []
            found[cell.key] = finding[0], "; ".join([finding[1], *causes])
    for key in new.missing():
        if key in before and before[key].outcome.is_evidence:
            found[key] = "lost evidence", "now missing"
    listed = (
        Change(case=case, variant=variant, environment=environment, kind=kind, detail=detail)
        for (case, variant, environment), (kind, detail) in found.items()
    )
    return tuple(sorted(listed, key=lambda change: get_args(ChangeKind).index(change.kind)))


def _is_kept(old: Cell, new: Cell) -> bool:
    """Whether both tables hold the very same attempts, as when a filtered run has kept the cell."""
    fields = ("provenance", "counts", "signature", "attempts")
    return new.provenance is not None and all(getattr(old, name) == getattr(new, name) for name in fields)


def _pasts(old: Results, new: Results) -> dict[CellKey, tuple[PastNight, ...]]:
    now = {cell.key: cell for cell in new.cells}
    latest = max((cell.provenance.date for cell in old.cells if cell.provenance), default="")
    pasts = {gap.key: gap.history for gap in old.gaps}
    for cell in old.cells:
        if cell.key in now and _is_kept(cell, now[cell.key]):
            pasts[cell.key] = cell.history
        elif cell.outcome is not Outcome.SKIPPED:
            pasts[cell.key] = (*cell.history, _night(cell, latest))
    return pasts


def _night(cell: Cell, date: str = "") -> PastNight:
    date = cell.provenance.date if cell.provenance else date
    return PastNight(date[:10], cell.outcome, cell.counts, cell.signature)


def _compare(old: Cell | None, past: Sequence[PastNight], new: Cell) -> _Finding | None:
    """Against the last run that gave evidence, so that a failed night hides no change."""
    if not new.outcome.is_evidence:
        return ("lost evidence", f"now {new.outcome}") if old and old.outcome.is_evidence else None
    nights, tonight = [night for night in past if night.outcome.is_evidence], _night(new)
    if not nights:
        return "new evidence", _said(tonight)
    last = nights[-1]
    story = f"{_said(last)}, now {_said(tonight)}"
    # Only the cell itself has the stacks and the exception.
    earlier = old if old and old.outcome.is_evidence else None
    if new.outcome.is_bad and last.outcome.is_bad:
        if finding := _other_failure(earlier, nights, new):
            return finding
        shifted = _has_shifted(nights, tonight, _is_bad)
        return None if shifted is None else ("changed rate" if shifted else "noise", story)
    if new.outcome.is_bad:
        return _appeared(nights, new, story)
    if fix := _vanished(nights, new, story):
        return fix
    if last.outcome is not new.outcome:
        shifted = _has_shifted(nights, tonight, lambda outcome: outcome is Outcome.ERROR)
        return "changed outcome" if shifted else "noise", story + _raising(new)
    if earlier and earlier.exception and new.exception and earlier.exception.type != new.exception.type:
        return "changed outcome", f"{earlier.exception.type}, now {new.exception}"
    return None


def _appeared(nights: Sequence[PastNight], new: Cell, story: str) -> _Finding:
    story += f" ({new.signature})" if new.signature else ""
    if _has_shifted(nights, _night(new), _is_bad):
        return "new crash", story
    known_as_flaky = {outcome.is_bad for outcome in new.expected or ()} == {True, False}
    if known_as_flaky or any(night.outcome.is_bad for night in nights):
        return "noise", story
    # A first crash is news, however rare.
    return "new crash", f"{story}; it is so rare that earlier runs may have missed it"


def _vanished(nights: Sequence[PastNight], new: Cell, story: str) -> _Finding | None:
    """A rare crash takes several clean runs to rule out. It is fixed on the night that completes them."""
    failed = max((index for index, night in enumerate(nights) if night.outcome.is_bad), default=None)
    if failed is None:
        return None
    if new.provenance and new.provenance.cpu_lacks:
        return (
            ("noise", f"{story}; this processor cannot show the crash") if nights[-1].outcome.is_bad else None
        )
    failing, clean = nights[: failed + 1], nights[failed + 1 :]
    so_far = sum(sum(night.counts.values()) for night in clean)

    def rules_out(attempts: int) -> bool:
        together = PastNight("", Outcome.PASS, {Outcome.PASS: attempts})
        return bool(attempts and _has_shifted(failing, together, _is_bad))

    if rules_out(so_far + new.total) and not rules_out(so_far) and is_clear(new):
        since = f"{_said(failing[-1])} on {failing[-1].date}, then none in {so_far + new.total} attempts"
        return "fixed", (since if clean else story) + _raising(new)
    if clean:
        return None
    if new.outcome is Outcome.ERROR and new.surprise:
        return "changed outcome", f"{story}{_raising(new)}, which may come before the crash"
    return "noise", f"{story}; that does not rule the crash out"


def _other_failure(old: Cell | None, nights: Sequence[PastNight], new: Cell) -> _Finding | None:
    last = nights[-1]
    names = f"{last.signature or last.outcome}, now {new.signature or new.outcome}"
    if last.outcome is not new.outcome:
        wanders = last.outcome in new.counts or any(
            new.outcome in night.counts and last.outcome in night.counts for night in nights
        )
        return "noise" if wanders else "changed outcome", names
    if not (last.signature and new.signature):
        return None
    likeness = same_crash(old, new) if old else "unknown"
    if last.signature == new.signature:
        return ("changed signature", f"{names}, with other callers") if likeness == "different" else None
    wanders = last.signature in _signatures(new) or bool(old and new.signature in _signatures(old))
    seen_before = likeness == "unknown" and any(night.signature == new.signature for night in nights)
    return "noise" if likeness == "same" or wanders or seen_before else "changed signature", names


def _signatures(cell: Cell) -> set[str | None]:
    return {summed_up(replace(cell, attempts=(attempt,))).signature for attempt in cell.attempts}


def _is_bad(outcome: Outcome) -> bool:
    return outcome.is_bad


def _has_shifted(
    nights: Sequence[PastNight], new: PastNight, counted: Callable[[Outcome], bool]
) -> bool | None:
    """Whether the share of the counted outcomes moved by more than luck explains. None: it did not move."""
    *before, last, now = (
        Rate(sum(n for outcome, n in night.counts.items() if counted(outcome)), sum(night.counts.values()))
        for night in (*nights, new)
    )
    if last.failed * now.total == now.failed * last.total:
        return None
    # A cell whose attempts always agree gets only two or three, and is taken at its word.
    if not any(rate.is_flaky for rate in (*before, last, now)):
        return True
    usual = last
    for rate in reversed(before):
        if luck(usual, rate) < CHANCE:  # an earlier change, past which nothing tells today's rate
            break
        usual = usual.plus(rate)
    return luck(usual, now) < CHANCE


def _said(night: PastNight) -> str:
    failures = {outcome: n for outcome, n in night.counts.items() if outcome is not Outcome.PASS}
    total = sum(night.counts.values())
    return " and ".join(f"{outcome} {n}/{total}" for outcome, n in (failures or night.counts).items())


def _raising(cell: Cell) -> str:
    return f" ({cell.exception})" if cell.exception else ""


def _causes(old: Cell, new: Cell, deciding: Sequence[str]) -> list[str]:
    """What else differs between the two measurements."""
    then, now = old.provenance, new.provenance
    if not (then and now):
        return []
    moved = [
        f"{name} {old.packages.get(name, 'absent')} to {new.packages.get(name, 'absent')}"
        for name in dict.fromkeys([*deciding, *new.packages, *old.packages])
        if old.packages.get(name) != new.packages.get(name)
    ]
    if len(moved) > _MOST_PACKAGES:
        moved[_MOST_PACKAGES:] = [f"{len(moved) - _MOST_PACKAGES} more packages"]
    causes = [_CHANGED[part] for part in then.differences(now) if not (moved and part == "lock")]
    if then.machine.cpu != now.machine.cpu:
        causes.append("on another kind of processor")
    return [", ".join(moved), *causes] if moved else causes
