"""From all mentions of each package to one answer for it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from packaging.markers import Marker

from harness.inventory.model import Mention, Unusable, VersionList
from harness.spec.versions import parse_version, satisfies

# Everything is measured on this platform, wherever the list is read.
_PLATFORM = {
    "implementation_name": "cpython",
    "os_name": "posix",
    "platform_machine": "x86_64",
    "platform_python_implementation": "CPython",
    "platform_system": "Linux",
    "sys_platform": "linux",
}
_PACKAGE_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_FREE_THREADED = re.compile(r"cp3\d+t\b|python.freethreading|free-threading build|\b3\.\d+(\.\d+)?t\b", re.I)
_MINOR_VERSIONS = ("2.7", *(f"3.{minor}" for minor in range(4, 25)))


def merge(source: str, items: Sequence[Mention | Unusable]) -> VersionList:
    unusable: list[Unusable] = []
    by_name: dict[str, list[Mention]] = defaultdict(list)
    conda_only: dict[str, str] = {}
    crates: dict[str, tuple[str, ...]] = {}
    for item in items:
        if isinstance(item, Unusable):
            unusable.append(item)
        elif not _PACKAGE_NAME.fullmatch(item.name.lstrip("-") if item.origin == "conda-only" else item.name):
            unusable.append(item.line.unusable("not a package's name"))
        elif item.origin == "conda-only":
            conda_only[item.name] = item.version or conda_only.get(item.name, "")
        elif item.origin == "crate":
            crates[item.name] = (*crates.get(item.name, ()), item.version or "0")
        else:
            by_name[item.name].append(item)

    pythons = _possible_pythons(by_name.get("python", []))
    pins, unpinned, alternatives, elsewhere, from_conda = {}, {}, {}, [], set()
    for name, all_mentions in sorted(by_name.items()):
        mentions = [mention for mention in all_mentions if _can_apply(mention.marker, pythons)]
        if all(mention.constraint for mention in mentions):
            why = "its marker rules out Linux on x86-64, or this Python"
            unusable += [mention.line.unusable(why) for mention in all_mentions if not mention.constraint]
            continue
        versions = _versions(name, mentions, unusable)
        if len(versions) == 1:
            pins[name] = versions[0]
        elif versions:
            alternatives[name] = versions
            unpinned[name] = f">={versions[0]},<={versions[-1]}"
        elif local := [mention for mention in mentions if mention.origin == "elsewhere"]:
            elsewhere.append(name)
            unusable += [
                mention.line.unusable("a checkout or local build, not a release") for mention in local
            ]
            continue
        else:
            unpinned[name] = _specifier(mentions)
        if any(mention.origin == "conda" for mention in mentions):
            from_conda.add(name)
    if minor := re.fullmatch(r"==(\d+\.\d+)\.\*", unpinned.get("python", "")):
        del unpinned["python"]
        pins["python"] = minor[1]
    return VersionList(
        source=source,
        pins=pins,
        unpinned=unpinned,
        alternatives=alternatives,
        by_group=frozenset(name for name in alternatives if any(one.group for one in by_name[name])),
        elsewhere=tuple(elsewhere),
        from_conda=frozenset(from_conda),
        conda_only=conda_only,
        crates=crates,
        free_threaded=any(
            isinstance(item, Mention) and _FREE_THREADED.search(item.line.text.partition(" #")[0])
            for item in items
        ),
        unusable=tuple(sorted(set(unusable), key=lambda entry: (entry.file or "", entry.line, entry.text))),
    )


def _versions(name: str, mentions: Sequence[Mention], unusable: list[Unusable]) -> tuple[str, ...]:
    """The exact versions that the most trusted lines give, oldest first. Notes the lines in conflict."""
    exact = [(mention.version, mention) for mention in mentions if mention.version]
    if name == "python":  # "3.8" agrees with "3.8.5"
        exact = [
            pair for pair in exact if not any(other.startswith(f"{pair[0]}.") for other, _ in exact[:50])
        ]
    if not exact:
        return ()
    trust = max(mention.trust for _, mention in exact)
    trusted = {parse_version(version): version for version, mention in exact if mention.trust == trust}
    versions = tuple(trusted[key] for key in sorted(trusted))
    listing = ", ".join(versions[:10])
    for version, mention in exact:
        if len(versions) > 1 and not any(other.group for other in mentions):
            unusable.append(mention.line.unusable(f"{name} is listed in several versions: {listing}"))
        elif parse_version(version) not in trusted:
            unusable.append(
                mention.line.unusable(f"the report shows that {name} {listing} is the one in use")
            )
    return versions


def _specifier(mentions: Sequence[Mention]) -> str:
    """What all lines allow. Different markers, groups and series are alternatives, and are not combined."""
    specifiers = dict.fromkeys(mention.specifier for mention in mentions if mention.specifier)
    series = [specifier for specifier in specifiers if specifier.startswith("==")]
    optional = [one for one in mentions if one.specifier and (one.marker or one.group)]
    if len({(one.marker, one.group) for one in optional}) > 1 or (optional and len(series) > 1):
        return _specifier([one for one in mentions if not (one.marker or one.group)])
    if len(series) > 1:
        return ""
    return (
        series[0] if series and len(specifiers) > 1 and mentions[0].name == "python" else ",".join(specifiers)
    )


def _possible_pythons(mentions: Sequence[Mention]) -> tuple[str, ...]:
    told = _versions("python", mentions, [])
    if told and all(version.count(".") > 1 for version in told):
        return told
    specifier = _specifier(mentions)
    candidates = (f"{minor}.{patch}" for minor in told or _MINOR_VERSIONS for patch in (0, 99))
    return tuple(version for version in candidates if satisfies(version, specifier))


@cache
def _can_apply(marker: str | None, pythons: tuple[str, ...]) -> bool:
    """False only where the marker surely fails. Extras and groups may have been chosen."""
    if (
        marker is None
        or not pythons
        or re.search(r"\b(extras?|dependency_groups|platform_(release|version))\b", marker)
    ):
        return True
    try:
        parsed = Marker(marker)
        return any(parsed.evaluate(_PLATFORM | _python_variables(python)) for python in pythons)
    except (ValueError, KeyError):
        return True


def _python_variables(version: str) -> dict[str, str]:
    minor = ".".join(version.split(".")[:2])
    return {"python_version": minor, "python_full_version": version, "implementation_version": version}
