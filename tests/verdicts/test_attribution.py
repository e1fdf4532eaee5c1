"""Which failures and passes speak for a case, in its summary and in the catalogue."""

from msgspec.structs import replace

from harness.catalogue.build import catalogue_from
from harness.reports.phrases import sentences
from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Frame
from harness.verdicts.rating import rated
from harness.verdicts.results import Results
from harness.verdicts.summaries import summarize
from tests.verdicts.samples import PASS, case, cell, crash, death, expecting

ELSEWHERE = replace(death().stack, frames=(Frame("init_module", "libother.so"),))
AT_IMPORT = replace(crash(), deaths=(replace(death(), stack=ELSEWHERE),))


def measured(described, *attempts):
    cells = rated([cell(str(n), [one] * 3) for n, one in enumerate(attempts, 1)], [described])
    [entry] = catalogue_from(Results(cases=(described,), cells=cells)).entries
    verdicts = {found.versions["lib"]: found.verdict for found in entry.triggers[0].measurements}
    return summarize(described, cells), entry, verdicts


def test_another_crash_is_neither_the_cases_own_nor_a_fix():
    for rest in ((), (expecting("pass"),)):
        summary, entry, verdicts = measured(
            case(expecting("segfault", "==1"), *rest), crash(), AT_IMPORT, PASS
        )
        assert [(span.versions, span.first_fixed.version) for span in summary.spans] == [(("1",), "3")]
        assert "Not counted, since a clearly different crash came instead: lib-2." in sentences(summary)
        assert verdicts == {"1": "bad", "3": "clear"}
        assert [one.signature for one in entry.crashes] == ["segfault in parse_row"]


def test_the_same_crash_counts_where_it_was_not_expected():
    summary, _, verdicts = measured(case(expecting("segfault", "==1")), crash(), crash())
    assert (summary.failing, verdicts) == (("lib-1", "lib-2"), {"1": "bad", "2": "bad"})


def test_every_crash_counts_if_all_are_expected_or_none_is():
    for described in (case(), case(expecting("segfault"))):
        assert measured(described, crash(), AT_IMPORT)[0].failing == ("lib-1", "lib-2")


def test_a_lucky_pass_is_no_fix():
    either = Expectation(when={"lib": "<3"}, outcomes=(Outcome.SEGFAULT, Outcome.PASS))
    summary, _, verdicts = measured(case(either), crash(), PASS, PASS)
    assert summary.spans[0].first_fixed.version == "3"
    assert verdicts == {"1": "bad", "2": "unsure", "3": "clear"}


def test_another_crash_is_not_the_cases_own_even_if_that_was_never_measured():
    described = case(expecting("segfault", "==3", frame="parse_row"), expecting("pass"))
    summary, entry, _ = measured(described, PASS, AT_IMPORT)
    assert (summary.failing, summary.unrelated, entry.crashes) == ((), ("lib-2",), ())


def test_a_questions_subject_matters_only_if_some_release_is_free():
    assert not measured(case(), crash(), crash())[0].subject_matters
    assert measured(case(), crash(), PASS)[0].subject_matters
