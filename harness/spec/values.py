"""Single values from text: names, dates, sizes, times, addresses and patterns."""

import re
from datetime import UTC, date, datetime, time
from urllib.parse import urlsplit

from harness.errors import BadInput
from harness.spec import bounds
from harness.text import quoted

# What file names, Docker's repositories and tags, URL fragments and command lines all take as it is.
_NAME = re.compile(r"[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*")
_NUMBER = r"([0-9]{1,15}(?:\.[0-9]+)?|\.[0-9]+)"
_SIZE = re.compile(_NUMBER + r" *(?:b|([kmgt])(b|ib?)?)", re.IGNORECASE)
_DURATION = re.compile(_NUMBER + r" *(s|m|min|h|)")
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def matching(text: str, pattern: str, what: str, hint: str) -> str:
    if not re.fullmatch(pattern, text := text.strip(), re.ASCII):
        raise BadInput(f"{quoted(text)} is not {what}", hint)
    return text


def name_from(text: str) -> str:
    """As much of the text as can be the name of a case or an environment."""
    return "-".join(_NAME.findall(text))[: bounds.NAME_CHARACTERS].rstrip("._-")


def parse_name(text: str) -> str:
    """The name of a case, a variant or an environment."""
    if len(text) > bounds.NAME_CHARACTERS or not _NAME.fullmatch(text):
        raise BadInput(
            f"{quoted(text)} cannot be a name, since names become files, image tags and links",
            f"Use up to {bounds.NAME_CHARACTERS} ASCII letters and digits, with a single . _ or - between "
            f"them, as in {name_from(text) or 'torch-1.8'}.",
        )
    return text


def claim_name(name: str, taken: dict[str, str], what: str) -> None:
    """Adds a name to those taken. Image names and some file systems ignore letter case, so we do too."""
    if other := taken.get(parse_name(name).lower()):
        alike = "" if other == name else f", ignoring letter case ({quoted(other)})"
        raise BadInput(f"two {what} are named {quoted(name)}{alike}", "Give each a name of its own.")
    taken[name.lower()] = name


def parse_date(text: str) -> datetime:
    """A day means its end. A time without a zone is in UTC."""
    text = text.strip()
    try:
        if len(text) <= len("2021-03-26"):
            return datetime.combine(date.fromisoformat(text), time.max, UTC)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadInput(
            f"{quoted(text)} is not a date", "Write year-month-day, as in 2021-03-26 or 2021-03-26T12:00:00Z."
        ) from None


def parse_size(text: str) -> int:
    """Bytes. GB is decimal; GiB is binary, and so is G, as in Docker. A bare number could mean anything."""
    if match := _SIZE.fullmatch(text.strip()):
        number, prefix, suffix = match.groups("")
        base: int = 1000 if suffix.lower() == "b" else 1024
        size = int(float(number) * base ** " kmgt".index(prefix.lower() or " "))
        if 0 < size < 2**63:
            return size
    raise BadInput(
        f"{quoted(text)} is not a size", "Give a positive number and a unit, as in 512 MiB or 2GB."
    )


def parse_seconds(text: str) -> float:
    match = _DURATION.fullmatch(text.strip())
    if not match or not float(match[1]):
        raise BadInput(f"{quoted(text)} is not a time", "Give a positive number of seconds, as in 20 or 0.5.")
    seconds = float(match[1]) * _SECONDS[match[2]]
    if seconds > bounds.TIMEOUT_SECONDS:
        raise BadInput(f"{quoted(text)} is over the limit of {bounds.TIMEOUT_SECONDS:,} seconds", "Lower it.")
    # 60 and 60.0 hash differently, and writing the default out must not make stored cells stale.
    return int(seconds) if seconds.is_integer() else seconds


def parse_count(text: str) -> int:
    return int(matching(text, r"[1-9]\d{0,8}", "a count", "Give a positive whole number, as in 2048."))


def parse_python(text: str) -> str:
    return matching(
        text,
        r"\d+(\.\d+(\.\d+((a|b|rc)\d+)?)?t?)?",
        "a Python version",
        "Write it as 3.8, 3.9.10 or 3.14t. For several versions, use an axis.",
    )


def parse_cpu_feature(text: str) -> str:
    hint = "Give intel, amd, or a flag as /proc/cpuinfo spells it, such as avx512f."
    return matching(text, r"[a-z0-9_]+", "a feature of a CPU", hint)


def parse_address(text: str) -> str:
    """An http(s) address that is fit to be published."""
    text = text.strip()
    try:
        parts = urlsplit(text)
        if "@" in parts.netloc:
            raise BadInput(
                "an address cannot hold a user name or password, since locks and reports publish it",
                "Remove the part before the @.",
            )
        if parts.scheme in ("http", "https") and parts.hostname and text.isprintable() and " " not in text:
            return text
    except ValueError:
        pass
    raise BadInput(f"{quoted(text)} is not a web address", "Give one address that starts with https://.")


def parse_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(
            f"{quoted(text)} is not a regular expression: {error}",
            "Put a backslash before each of ( ) [ ] * + ? that stands for itself.",
        ) from None
    return text


def parse_sha256(text: str) -> str:
    hint = "Give the 64 digits that sha256sum prints."
    return matching(text, r"(sha256[:=])?[0-9a-fA-F]{64}", "a SHA-256", hint)[-64:].lower()
