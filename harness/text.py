"""Parts of messages: a user's text quoted, a guess at a misspelt word, counts and lists."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LONGEST_QUOTE = 100
_MOST_CHOICES = 20


def quoted(text: str) -> str:
    """Short, and with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def printable(text: str) -> str:
    """Lines from a case or a package, which must not steer the terminal."""
    lines = ("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in text.split("\n"))
    return "\n".join(map(without_commands, lines))


def without_commands(line: str) -> str:
    """GitHub Actions obeys `::name` and `##[name]` in whatever a step prints."""
    return re.sub(r"^\s*:(?=:)|#(?=#\[)", r"\g<0> ", line)


def suggest(word: str, choices: Iterable[str]) -> str:
    known = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word[:_LONGEST_QUOTE].lower(), known, n=1, cutoff=0.5):
        return f"Did you mean {quoted(known[close[0]])}?"
    shown = ", ".join(list(known.values())[:_MOST_CHOICES])
    return f"Choose from: {shown}{', ...' if len(known) > _MOST_CHOICES else '.'}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], limit: int = 6) -> str:
    if len(names) > limit:
        return f"{', '.join(names[: limit - 1])} and {len(names) - limit + 1:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
