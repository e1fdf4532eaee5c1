"""Parts of messages: a user's text quoted, a guess at a misspelt word, counts and lists."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LONGEST_QUOTE = 100
_MOST_CHOICES = 20


def quoted(text: str) -> str:
    """Short, and with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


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
