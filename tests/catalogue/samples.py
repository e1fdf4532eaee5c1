"""Made-up results, with one case for each shape of evidence."""

from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Attempt, Frame, Raised
from harness.verdicts.results import CaseInfo, Cell, Results, VariantInfo

BAD, PASS, ERROR = Outcome.SEGFAULT, Outcome.PASS, Outcome.ERROR


def cell(case, variant, outcome, environment=None, unseen=None, **fields):
    packages = {"python": "3.8.8"} | fields.pop("packages")
    if outcome.is_bad:
        frames = (Frame(f"{case}_inner", f"lib{case}.so", 7), Frame(f"{case}_outer", f"lib{case}.so", 9))
        fields |= {"signature": f"segfault in {case}_inner < {case}_outer", "frames": frames}
    elif outcome.is_evidence:
        ended = Attempt(seconds=1, traced=True, exit_status=int(outcome is ERROR), unseen=unseen)
        fields["attempts"] = (ended,) * 3
    return Cell(
        case=case,
        variant=variant,
        environment=environment or "-".join(f"{name}-{version}" for name, version in packages.items()),
        packages=packages,
        outcome=outcome,
        counts={outcome: 3} if outcome.is_evidence else {},
        **fields,
    )


def line(case, package, outcomes, variant="main", **others):
    return [cell(case, variant, found, packages={package: v} | others) for v, found in outcomes.items()]


def case(name, packages, *variants, **main):
    first = VariantInfo(name="main", **{"needs": dict.fromkeys(packages, "")} | main)
    return CaseInfo(name=name, title=f"{name} title", packages=packages, variants=(first, *variants))


RESULTS = Results(
    cases=(
        case(
            "ranged",
            ("alpha",),
            VariantInfo(name="spawn", role="workaround", description="use spawn"),
            VariantInfo(name="useless", role="workaround"),
            VariantInfo(name="control", role="control"),
            needs={"alpha": "", "numpy": ">=1.10"},
            description="fork after a call",
        ),
        case("later", ("alpha",)),
        case("pair", ("beta", "gamma")),
        case("layered", ("delta", "plots"), VariantInfo(name="alone", needs={"delta": ""})),
        case(
            "reported",
            ("epsilon",),
            expect=(
                Expectation(when={"epsilon": "<0.3"}, outcomes=(BAD,)),
                Expectation(when={"epsilon": ">=2,<2.3"}, outcomes=(BAD,)),
                Expectation(when={"epsilon": ">=2.3"}, outcomes=(PASS,)),
            ),
        ),
        case("unfixed", ("zeta",), expect=(Expectation(outcomes=(BAD, PASS)),)),
        case("raising", ("eta",), expect=(Expectation(when={"eta": ">=1.2"}, outcomes=(ERROR,)),)),
        case("crate", ("autograd",), needs={"autograd": "", "rust": ""}),
        case("interpreter", ("python",)),
    ),
    cells=(
        *line("ranged", "alpha", {"1.7.1": PASS, "1.8.0": BAD, "1.10.2": BAD, "1.12.0": PASS, "2.0.0": PASS}),
        *line("ranged", "alpha", {"1.11.0": Outcome.BROKEN}),
        cell("ranged", "main", PASS, packages={"alpha": "1.11.1"}, unseen="tracing was refused"),
        cell("ranged", "main", PASS, "other-build", packages={"alpha": "1.8.0"}),
        *line("ranged", "alpha", {"1.8.0": PASS, "1.10.2": BAD}, "spawn"),
        *line("ranged", "alpha", {"1.8.0": BAD}, "useless"),
        *line("ranged", "alpha", {"1.8.0": PASS, "2.0.0": BAD}, "control"),
        *line("later", "alpha", {"1.11.1": PASS, "1.12.0": BAD, "1.12.1": PASS}),
        *line("pair", "gamma", {"0.91": PASS, "0.92": BAD, "0.94": BAD, "0.95": PASS}, beta="1.3.1"),
        *line("pair", "beta", {"1.4.0": BAD, "1.5.0": PASS}, gamma="0.94"),
        *line("layered", "delta", {"1.0": BAD, "2.0": PASS}, plots="1.4"),
        *line("layered", "delta", {"1.0": PASS}, plots="1.5"),
        *line("layered", "delta", {"1.0": BAD, "2.0": PASS}, "alone", plots="1.4"),
        *line("reported", "epsilon", {"0.2.0": Outcome.UNAVAILABLE, "1.0": PASS, "2.0": BAD, "3.0": PASS}),
        *line("unfixed", "zeta", {"1.0": BAD}),
        cell("unfixed", "main", PASS, packages={"zeta": "2.0"}),
        *line("raising", "eta", {"1.0": BAD}),
        cell("raising", "main", ERROR, packages={"eta": "1.1"}),
        cell("raising", "main", ERROR, packages={"eta": "1.2"}, exception=Raised("ValueError")),
        *line("crate", "autograd", {"1.0.2": BAD, "1.0.3": PASS}, rust="1.48.0"),
        *line("interpreter", "python", {"3.11.8": PASS, "3.12.0": BAD, "3.12.2": BAD, "3.12.3": PASS}),
    ),
)
