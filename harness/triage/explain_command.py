"""`explain` as a command: the reproducer in its one environment, the investigation, and the reply."""

from msgspec.structs import replace

from harness.search.grid import run_only_point
from harness.search.replies import Reply, keeping, results_from
from harness.search.request import Request, Search
from harness.triage.causes import cause_in_plain_run
from harness.triage.explaining import Explanation, investigate
from harness.triage.explanation_text import explanation_lines, explanation_markdown


def with_own_timeout(request: Request) -> Request:
    """Makes --timeout the reproducer's own limit. As a condition it would hold under a slow checker too."""
    variant = request.reproducer.variant
    variant = replace(variant, timeout=request.conditions.timeout or variant.timeout)
    return replace(
        request,
        reproducer=replace(request.reproducer, variant=variant),
        conditions=replace(request.conditions, timeout=None),
    )


def explain_reproducer(search: Search, budget: float) -> Reply:
    question = search.question()
    trials = search.trials(question)
    trial = run_only_point(search, question, trials)
    found = Explanation(trials.case, trial.cell, cause_in_plain_run(trial.cell))

    def reply() -> Reply:
        return Reply(
            results=results_from(trials, [trial._replace(cell=found.plain)]),
            lines=[*explanation_lines(found), *question.notes],
            fields={
                "cause": found.cause,
                "notes": [*found.notes, *question.notes],
                "markdown": explanation_markdown(found),
            },
            status=0 if found.is_answer else 3,
            shows_table=False,
        )

    with keeping(reply):
        investigate(search.runner, trial.environment, found, budget)
    return reply()
