"""The one definition of matrix.yaml and case.yaml, from which they are both read and described."""

from datetime import datetime
from functools import partial
from typing import Any, get_args

from harness.errors import BadInput
from harness.spec import requirements, values
from harness.spec.commands import split_command
from harness.spec.model import Flavour, Role
from harness.spec.nodes import QUOTE_HINT, Items, Node
from harness.spec.outcomes import Outcome
from harness.spec.shapes import (
    TEXT,
    Shape,
    YamlSection,
    as_text,
    choice,
    many,
    mapping_schema,
    named,
)
from harness.text import quoted


def _like(pattern: str, what: str, hint: str) -> Shape[str]:
    return TEXT.then(partial(values.matching, pattern=pattern, what=what, hint=hint))


def _unread(shape: Shape[Any]) -> Shape[Node]:
    """Keeps the node, for a value that can be read only once its placeholders are filled."""
    return Shape(lambda node: node, shape.schema)


def _variable_value(node: Node) -> str:
    value = as_text(node)
    if value.bare and not value:
        raise node.mistake("a variable has no value", f'Write NAME: "" for an empty one. {QUOTE_HINT}')
    return str(value)


def _conda_date(text: str) -> datetime | None:
    return None if text == "latest" else values.parse_date(text)


def _words(node: Node) -> tuple[str, ...]:
    if isinstance(node, Items):
        lists = (_words(item) if isinstance(item, Items) else [TEXT.read(item)] for item in node)
        return tuple(word for words in lists for word in words)
    return TEXT.then(split_command).read(node)


def _evidence(outcome: Outcome) -> Outcome:
    if not outcome.is_evidence:
        raise BadInput(
            f"{quoted(outcome.value)} means that nothing was measured, so it cannot be expected",
            "Use `needs` to skip a case, or mark the environment as optional.",
        )
    return outcome


_FLAG = choice(
    "true or false",
    {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False},
    {"type": ["boolean", "string"]},
)
_PROSE = TEXT.then(str.strip)
_ADDRESS = TEXT.then(values.parse_address)
_SIZE = TEXT.then(values.parse_size)
_SECONDS = TEXT.then(values.parse_seconds)
_DATE = TEXT.then(values.parse_date)
_PYPI = many(TEXT.then(requirements.parse_pypi))
_CONDA = many(TEXT.then(requirements.parse_conda))
_PATHS = many(Shape(as_text, TEXT.schema))
_PATTERN = TEXT.then(values.parse_pattern)
_WORDS = Shape(_words, many(TEXT).schema)
_CONDITIONS = many(TEXT.then(requirements.parse_condition)).then(requirements.all_of)
_VARIABLES = named(
    TEXT.then(requirements.parse_variable_name), Shape(_variable_value, TEXT.schema), "OMP_NUM_THREADS: 8"
)
_OUTCOME = choice(
    "an outcome",
    {outcome.value: outcome for outcome in Outcome},
    {"enum": [outcome.value for outcome in Outcome if outcome.is_evidence]},
).then(_evidence)

WHEEL = YamlSection(
    {
        "url": (_PROSE, "An http(s) address, or a path inside the project."),
        "sha256": (
            TEXT.then(values.parse_sha256),
            "The file's hash. Without it, the first download's hash is locked.",
        ),
    },
    short_for="url",
)

BUILD = YamlSection(
    {
        "packages": (
            _CONDITIONS.then(tuple),
            "Packages to build from their source archives, even where they have wheels.",
        ),
        "flavour": (
            choice("a flavour", {flavour: flavour for flavour in get_args(Flavour)}),
            "Whether to build with debugging symbols, or with AddressSanitizer.",
        ),
        "conda": (_CONDA, "More compilers, tools or libraries from conda-forge."),
        "pypi": (_PYPI, "More build requirements. Each replaces a declared one of its name."),
        "variables": (_VARIABLES, "Environment variables of the build."),
        "settings": (named(TEXT, TEXT, "setup-args: -Dblas=none"), "PEP 517's config settings."),
        "date": (_DATE, "The day of the compilers and build requirements, instead of the source's own."),
    }
)

ENVIRONMENT = YamlSection(
    {
        "python": (
            TEXT.then(values.parse_python),
            "The interpreter, from conda-forge: 3.8, 3.9.10, or 3.14t for free threading.",
        ),
        "date": (_DATE, "Resolve as of the end of this day in UTC, or a timestamp."),
        "conda-date": (TEXT.then(_conda_date), "Another date for conda-forge, or `latest`."),
        "pypi": (_PYPI, "Requirements from PyPI."),
        "conda": (_CONDA, "Match specs from conda-forge."),
        "wheels": (many(WHEEL.shape), "Wheels by address, or by path inside the project."),
        "sources": (_PATHS, "Folders or source archives inside the project, to build and install."),
        "build": (BUILD.shape, "What builds from source need beyond what is worked out for them."),
        "crates": (many(TEXT.then(requirements.parse_crate)), "Crates, as name or name==1.0.2."),
        "imports": (
            many(_like(r"[A-Za-z_]\w*(\.\w+)*", "a module", "Write it as in `import matplotlib.pyplot`.")),
            "Modules that must import, beyond each named package's own.",
        ),
        "checks-imports": (_FLAG, "Whether packages that do not import make it broken; true by default."),
        "libraries": (
            many(_like(r"[\w+.-]+\.so(\.\d+)*", "a shared library", "Give its soname, as in libGL.so.1.")),
            "Shared libraries to add from conda-forge, beyond those that imports turn out to need.",
        ),
        "variables": (_VARIABLES, "Environment variables of every attempt."),
        "glibc": (
            _like(r"2\.\d+", "a glibc version", "Write it as 2.28."),
            "The base's glibc; 2.28 by default.",
        ),
        "base-image": (
            _like(r"[a-z0-9][\w.:/@-]*", "an image", "Write it as ubuntu:16.04."),
            "Another base image. Docker only.",
        ),
        "extended": (_FLAG, "Run only with --all, or when named."),
        "optional": (_FLAG, "Being unavailable does not fail a run."),
        "floating": (_FLAG, "Follow the newest releases: resolved by every run, never stored."),
    }
)

PLACEHOLDER_NAME = r"[A-Za-z_][\w-]*"
_AXIS = _like(PLACEHOLDER_NAME, "an axis's name", "Use letters, digits, _ and -.")
_INCLUDED = Shape(lambda node: node, mapping_schema(ENVIRONMENT.properties, TEXT.schema))
_EXCLUDED = Shape(lambda node: node, mapping_schema({}, many(TEXT).schema))

TEMPLATE = YamlSection(
    {
        **{key: (_unread(shape), description) for key, (shape, description) in ENVIRONMENT.fields.items()},
        "axes": (
            named(_AXIS, _unread(many(TEXT)), "torch: [1.7.1, 1.8.0]"),
            "Values for each {placeholder}. Every combination is an environment.",
        ),
        "exclude": (many(_EXCLUDED), "Combinations to leave out."),
        "include": (many(_INCLUDED), "Placeholders and fields for some combinations, or new combinations."),
    }
)

_ENVIRONMENTS = _unread(named(TEXT, TEMPLATE.shape, ""))

MATRIX = YamlSection({"environments": (_ENVIRONMENTS, "The environments, by name.")})

LIMITS = YamlSection(
    {
        "memory": (_SIZE, "Memory of the whole process tree; 4 GiB by default."),
        "processes": (TEXT.then(values.parse_count), "Processes and threads; 1024 by default."),
        "scratch": (_SIZE, "The working folder, HOME and /tmp together; 1 GiB by default."),
        "shared-memory": (_SIZE, "/dev/shm; 1 GiB by default."),
        "stack": (_SIZE, "The stack limit; 8 MiB by default."),
        "output": (_SIZE, "How much of each output stream is kept; 8 KiB by default."),
        "network": (_FLAG, "Whether the network can be reached; false by default."),
    }
)

EXPECTATION = YamlSection(
    {
        "outcome": (many(_OUTCOME), "The outcomes allowed."),
        "when": (_CONDITIONS, "Requirements that must all hold for this expectation to apply."),
        "frame": (_PATTERN, "A regular expression to find in a frame of a crash or hang."),
        "exception": (_PATTERN, "A regular expression to find in an error's `Type: message`."),
        "status": (
            many(_like(r"[1-9]\d?|1\d\d|2[0-4]\d|25[0-5]", "an exit status", "Give 1 to 255.").then(int)),
            "The exit statuses that an error may have.",
        ),
    },
    short_for="outcome",
)

_SETTINGS: dict[str, tuple[Shape[Any], str]] = {
    "run": (_WORDS, "A script, test file, node id, notebook or report of the case, or a command."),
    "copies-files": (_FLAG, "Whether the working folder starts as a copy of the case's files, not empty."),
    "cpu": (
        many(TEXT.then(str.lower).then(values.parse_cpu_feature)),
        "What the crash needs of the CPU: intel, amd, or flags such as avx2. Elsewhere nothing is expected.",
    ),
    "needs": (_CONDITIONS, "Requirements without which the case is skipped."),
    "variables": (_VARIABLES, "Environment variables."),
    "timeout": (_SECONDS, "Seconds after which an attempt is a hang; 60 by default."),
    "limits": (LIMITS.shape, "What an attempt may use."),
    "expect": (many(EXPECTATION.shape), "The outcomes expected. The first match applies."),
}

VARIANT = YamlSection(
    {
        "role": (
            choice("a role", {role: role for role in get_args(Role)}),
            "A control or a workaround expects to pass unless it says otherwise.",
        ),
        "description": (_PROSE, "What sets this variant apart."),
        "args": (_WORDS, "Appended to the command."),
        **_SETTINGS,
    }
)

CASE = YamlSection(
    {
        "title": (_PROSE, "The crash, in one line."),
        "source": (_ADDRESS, "The address of the report."),
        "cause": (_PROSE, "Why it crashes."),
        "fix": (_ADDRESS, "The address of the fix."),
        "notes": (_PROSE, "Anything else that a reader of the table should know."),
        "featured": (_FLAG, "Whether the table shows the case above all others."),
        "packages": (_CONDITIONS, "Whose versions decide the crash, subject first."),
        "build": (_WORDS, "A command run once for each environment. What it leaves in {build} is kept."),
        "files": (_PATHS, "Files and folders of the project that come along, at their own paths."),
        **_SETTINGS,
        "environments": (_ENVIRONMENTS, "Environments that the case adds to the matrix, as extended ones."),
        "variants": (
            named(TEXT, VARIANT.shape, "eight-threads: {args: --threads 8}"),
            "Ways to run the case, by name. Without any, there is one named default.",
        ),
    }
)
