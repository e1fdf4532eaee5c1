"""`export` of a one-off question."""

from pathlib import Path

from harness.errors import Unavailable
from harness.projects.exporting import export_cell
from harness.search.grid import only_point, run_point
from harness.search.request import Search
from harness.search.setups import Setups


def export_question(search: Search, out: Path | None) -> Path:
    """Runs the reproducer as `try` would, so that the folder has every package that it turned out to need."""
    question = search.question()
    trials, point = search.trials(question), only_point(question)
    trial = run_point(trials, Setups(question, search.releases, [point]), point, question.reproducer.variant)
    if not trial.cell.outcome.is_evidence:
        raise Unavailable(f"Nothing was exported, since it gave no evidence. {trial.cell.reason}")
    folder = out or Path(f"{trials.case.name}-{trial.environment.name}")
    export_cell(search.runner, trials.case, trial.environment, [trial.cell], folder)
    return folder
