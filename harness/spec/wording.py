"""Quoting a user's text in a message, and guessing what a misspelt word meant."""

from collections.abc import Iterable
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
