"""Keeping secrets out of everything that is printed, stored or published."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, TypeVar, cast
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")

WITHHELD = "<withheld>"

# Whole words or their endings, so that PGPASSWORD matches and TOKENIZERS_PARALLELISM does not.
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASS(WORD|WD|PHRASE|CODE)|CREDENTIALS?|COOKIES?|(API|ACCESS|SECRET|PRIVATE)KEY"
    r"|(?<![A-Z])(KEY|PASS|PWD?|PAT|O?AUTH|AUTHORIZATION|BEARER|CREDS|JWT|DSN|SAS|WEBHOOK))(?![A-Z])",
    re.IGNORECASE,
)
_NAMES_A_FILE = re.compile(r"_(FILE|PATH|DIR|SOCK)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    r"\b(gh[pousr]_|github_pat_|glpat-|hf_|sk-|pypi-Ag|xox[abps]-|AKIA|AIza|eyJ)[\w-]{16}"
    r"|PRIVATE KEY-----|\bBearer \S|\b(?i:password|pwd|token|secret|accountkey)=\S"
)
# Narrower, since it is looked for in code: hf_hub_download_with_retry is a name.
_TOKEN = re.compile(
    r"\b(?:(?:gh[pousr]_|hf_)[^\W_]{20,}|(?:github_pat_|glpat-|pypi-Ag|xox[abps]-|AIza)[\w-]{20,}|AKIA[A-Z\d]{16})"
)
_SWITCHES = {"", "0", "1", "true", "false", "yes", "no", "on", "off", "none"}
_ADDRESS = re.compile(
    r"""(?<=\w://)(?:(?P<user>[^\s/"<>]*)@)?(?P<place>[^\s?#"'`<>]*)(?:\?(?P<query>[^\s#"'`<>]+))?"""
)
_CHANNEL_TOKEN = re.compile(r"/t/[\w-]{16,}(?=/)")  # conda's way to put a token into an address
# A secret that a log cuts, wraps or escapes is still recognized by any piece of this length.
_PIECE = 12
_SHORTEST_INSIDE_A_WORD = 6
# These fields name code and signals. They hold no variable's value, and verdicts depend on them.
_NOT_FROM_THE_PROGRAM = {"frames", "python", "signal", "state"}


def is_secret(name: str, value: str) -> bool:
    """Whether a variable's name or value looks like a credential. A switch such as USE_AUTH=1 is none."""
    return any(_secrets_in(name, value))


def holds_token(text: str) -> bool:
    """Whether code or a command holds what some service's access tokens look like."""
    return bool(_TOKEN.search(text))


def withheld(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, with WITHHELD in place of each secret value."""
    return {name: WITHHELD if is_secret(name, value) else value for name, value in variables.items()}


def without_credentials(text: str) -> str:
    """An address, or a text with addresses in it, without their user names, passwords and queries."""
    return _ADDRESS.sub(lambda address: _CHANNEL_TOKEN.sub("", address["place"]), text)


def scrubbed(text: str, variables: Mapping[str, str]) -> str:
    """The text without the values of the secret variables, and without credentials in its addresses."""
    text = _TOKEN.sub(WITHHELD, text)
    hidden: set[int] = set()
    for secret in {secret for variable in variables.items() for secret in _secrets_in(*variable)}:
        for piece in _patterns(secret):
            hidden.update(*(range(*found.span()) for found in re.finditer(piece, text)))
    if hidden:
        runs = groupby(enumerate(text), key=lambda letter: letter[0] in hidden)
        text = "".join(WITHHELD if hides else "".join(letter for _, letter in run) for hides, run in runs)
    return without_credentials(text)


def scrubbed_fields(value: T, variables: Mapping[str, str], also: Callable[[str], str] = str) -> T:
    """A structure of Structs and tuples with every text in it scrubbed, after `also` has seen it."""

    def clean(part: Any) -> Any:
        if isinstance(part, str):
            return scrubbed(also(part), variables)
        if isinstance(part, tuple):
            return tuple(map(clean, part))
        if isinstance(part, Struct):
            names = (name for name in part.__struct_fields__ if name not in _NOT_FROM_THE_PROGRAM)
            return replace(part, **{name: clean(getattr(part, name)) for name in names})
        return part

    return cast(T, clean(value))


def _secrets_in(name: str, value: str) -> Iterator[str]:
    """The secret parts of a variable. An address that it holds may be printed piece by piece."""
    if value.lower() in _SWITCHES or value == WITHHELD:
        return
    if (_SECRET_NAME.search(name) and not _NAMES_A_FILE.search(name)) or _SECRET_VALUE.search(value):
        yield value
    for address in _ADDRESS.finditer(value):
        user, _, password = (address["user"] or "").partition(":")
        arguments = [pair.partition("=")[2] for pair in (address["query"] or "").split("&")]
        yield from filter(None, (password or user, address["query"]))
        yield from (argument for argument in arguments if len(argument) >= _SHORTEST_INSIDE_A_WORD)
        yield from _CHANNEL_TOKEN.findall(address["place"])


def _patterns(secret: str) -> Iterator[str]:
    for form in {secret, unquote(secret), quote(secret, safe="", errors="replace"), repr(secret)[1:-1]}:
        if len(form) < _SHORTEST_INSIDE_A_WORD:
            yield rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        else:
            yield from (re.escape(form[at : at + _PIECE]) for at in range(max(len(form) - _PIECE, 0) + 1))
