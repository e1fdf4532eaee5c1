"""What `triage` says: one sentence for each finding, and the reply for the bug report."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.reports.evidence import evidence_markdown, most_telling
from harness.reports.markdown import bullets, escape, fenced
from harness.reports.phrases import counts, one_line
from harness.search import answer_text, bisecting
from harness.search.listings import omissions
from harness.search.notes import notes_on
from harness.search.replies import Reply, results_from
from harness.search.request import Search
from harness.search.trials import Trial
from harness.text import counted, listed
from harness.triage.dossier import Dossier
from harness.triage.explanation_text import cause_headline, explanation_markdown
from harness.verdicts.ranges import Verdict


def reproduction(dossier: Dossier) -> str:
    if crashing := dossier.crashing:
        what = crashing.cell.signature or crashing.raises or crashing.cell.outcome
        under = f", but only with {crashing.variant.description}" if crashing.variant.description else ""
        attempts = f"{crashing.bad} of {counted(crashing.cell.total, 'attempt')}"
        return (
            f"Reproduced: {one_line(what, 200)}, in {attempts}, with {_versions(dossier, crashing)}{under}."
        )
    if not dossier.tried:
        return (
            "Could not reproduce."
            if dossier.is_search_whole
            else f"No answer. {' '.join(dossier.unfinished)}"
        )
    plain = dossier.tried[0]
    if not plain.cell.outcome.is_evidence:
        return f"Could not run it: {one_line(plain.cell.reason or plain.cell.outcome, 400)}"
    ending = f" It ends in {one_line(plain.raises, 300)}" if plain.raises else ""
    return f"Could not reproduce: {counts(plain.cell.counts)}, with {_versions(dossier, plain)}.{ending}"


def newest(dossier: Dossier) -> str:
    if not dossier.newest:
        return ""
    name, trial, verdict = dossier.suspects[0], dossier.newest.trials[1], dossier.newest.verdicts[1]
    release = f"The newest release, {name} {trial.cell.packages.get(name, '')},"
    if verdict == Verdict.BAD:
        return f"{release} {'has a different crash' if dossier.newest.differ(0, 1) else 'crashes too'}."
    if verdict == Verdict.GOOD:
        ending = f", and ends in {one_line(trial.raises, 200)}" if trial.raises else "."
        return f"{release} did not crash in {counted(trial.cell.total, 'attempt')}{ending}"
    return f"{release} gave no evidence: {one_line(dossier.newest.doubt(1) or trial.cell.reason or '', 300)}"


def reduction(dossier: Dossier) -> str:
    found = dossier.reduction
    if not found or found.lines >= found.lines_before:
        return "The reproducer could not be shortened."
    return f"The reproducer comes down from {found.lines_before} to {counted(found.lines, 'line')}."


def releases(dossier: Dossier) -> str:
    if not (dossier.releases and (answer := dossier.answer)):
        return ""
    return " ".join(answer_text.headlines(answer, dossier.releases.bisection.findings.trials))


def reply_to(search: Search, dossier: Dossier, interrupted: bool = False) -> Reply | None:
    """None until the question has been read."""
    if dossier.question is None:
        return None
    if dossier.releases:
        base = bisecting.reply_to(search, dossier.releases, interrupted=not dossier.is_search_whole)
    else:
        results = results_from(search.trials(dossier.question), dossier.tried)
        base = Reply(results=results, lines=(), fields={"ranges": []}, status=3, shows_table=False)
    summary, notes = _summary(dossier), list(_notes(search, dossier))
    parts = ["  \n".join(f"**{escape(line)}**" for line in summary), *_body(search, dossier, base)]
    parts += [bullets(notes), fenced(one_line(search.request.command, 2000))]
    text = "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"
    reduced = dossier.reduction.text if dossier.reduction else None
    fields = {
        "commits": [],
        **base.fields,
        "answer": summary,
        "reproduced": dossier.crashing and dossier.crashing.cell,
        "suspects": dossier.suspects,
        "known": list(dossier.known),
        "reduced": reduced,
        "cause": dossier.explanation and dossier.explanation.cause,
        "unfinished": dossier.unfinished,
        "notes": notes,
        "markdown": text,
    }
    is_answered = dossier.crashing and base.status == 0 and not interrupted
    files = {"reply.md": text} | ({"reduced.py": reduced} if reduced else {})
    return replace(base, lines=[text.rstrip()], fields=fields, files=files, status=0 if is_answered else 3)


def _summary(dossier: Dossier) -> list[str]:
    """The three lines that give the answer."""
    if not (dossier.crashing or dossier.tried or dossier.is_search_whole):
        return [reproduction(dossier), _what_was_tried(dossier), "That says nothing about the report."]
    if not dossier.crashing:
        return [reproduction(dossier), _what_was_tried(dossier), _questions(dossier)]
    cause = (
        cause_headline(dossier.explanation.cause) if dossier.explanation else "The cause was not looked for."
    )
    return [reproduction(dossier), releases(dossier) or newest(dossier) or "No other release was run.", cause]


def _body(search: Search, dossier: Dossier, base: Reply) -> Iterator[str]:
    files = search.request.reproducer.files
    if dossier.reduction:
        yield escape(f"{reduction(dossier)} Line numbers below are those of this script.")
        yield fenced(dossier.reduction.text.rstrip(), "python")
    if dossier.explanation:
        yield explanation_markdown(dossier.explanation).partition("\n")[2]  # its headline is above
    elif telling := most_telling([trial.cell for trial in (dossier.crashing, *dossier.tried) if trial]):
        yield evidence_markdown(telling, files)
    if dossier.releases and (answer := dossier.answer):
        yield from answer_text.table_and_details(answer, dossier.releases.bisection.findings.trials, ())


def _notes(search: Search, dossier: Dossier) -> Iterator[str]:
    assert dossier.question is not None
    yield from filter(None, [newest(dossier), *dossier.known.values()])
    if dossier.only_short:
        yield f"In {listed(dossier.only_short)} only the short script gave evidence, not the report's."
    for other in dossier.other_searches:
        yield f"The releases of {other.package} were searched too, and showed no edge."
    if dossier.releases:
        yield from bisecting.remarks_on(dossier.releases)
    yield from omissions(dossier.question.listing, (trial.cell for trial in dossier.tried[:1]))
    yield from notes_on(search.request, dossier.tried[:1], next_steps=False)
    yield from dossier.unfinished
    if dossier.unfinished:
        yield f"The budget was {dossier.budget:g} s; --budget gives more."


def _what_was_tried(dossier: Dossier) -> str:
    conditions = [f"{one.variant.description} ({counts(one.cell.counts)})" for one in dossier.tried[1:]]
    said = [f"Also tried: {listed(conditions)}."] if conditions else []
    said += filter(None, [releases(dossier)])
    if ran := dossier.tried and dossier.tried[0].cell.provenance:
        machine = f"{ran.machine.cpu} with {counted(ran.machine.cores, 'core')}"
        said.append(f"It ran on Linux with glibc {ran.glibc}, on {machine} and no GPU.")
    return " ".join(said) or "Nothing ran."


def _questions(dossier: Dossier) -> str:
    """What to ask the reporter, given how the reproducer ended."""
    plain, question = dossier.tried[0] if dossier.tried else None, dossier.question
    exception = plain.cell.exception if plain else None
    wanted = []
    if exception and exception.type == "FileNotFoundError":
        wanted.append(f"the file that it reads ({one_line(exception.message, 200)})")
    elif (plain and plain.raises) or (question and question.reproducer.uncalled):
        wanted.append("a script that runs by itself as far as the crash")
    is_whole = question and question.listing.lines and question.listing.python and not question.listing.absent
    if not is_whole:
        wanted.append("the output of `python -VV` and `pip freeze`, and where the packages came from")
    wanted += ["the system and CPU", "how often it crashes", "what `python -X faulthandler` prints then"]
    return f"Ask the reporter for {'; '.join(wanted)}."


def _versions(dossier: Dossier, trial: Trial) -> str:
    imported = dossier.question.imported if dossier.question else ()
    names = [name for name in dict.fromkeys([*dossier.suspects[:1], *sorted(imported)]) if name != "python"]
    packages = [f"{name} {trial.packages[name]}" for name in names if name in trial.packages]
    return listed([*packages[:4], f"Python {trial.packages.get('python')}"])
