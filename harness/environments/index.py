"""Reading a PyPI index: its JSON form, and the HTML form that some mirrors still serve."""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import msgspec
from msgspec import Struct
from packaging import tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from harness.environments.cache.records import MINUTE, remembered
from harness.environments.cache.store import Store
from harness.environments.downloads import Downloader, NotFound
from harness.environments.settings import index_url
from harness.errors import Unavailable
from harness.redaction import without_credentials
from harness.spec.versions import parse_version

if TYPE_CHECKING:
    from requests import Response

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class IndexFile(Struct, frozen=True, rename="kebab"):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    size: int | None = None
    upload_time: datetime | None = None
    requires_python: str | None = None
    yanked: bool | str | None = False

    def __post_init__(self) -> None:
        if self.upload_time and not self.upload_time.tzinfo:
            msgspec.structs.force_setattr(self, "upload_time", self.upload_time.replace(tzinfo=UTC))

    @property
    def version(self) -> Version | None:
        """None for what is neither a wheel nor a source archive."""
        try:
            if self.filename.endswith(".whl"):
                return parse_wheel_filename(self.filename)[1]
            stem = self.filename.removesuffix(".tar.gz").removesuffix(".zip").removesuffix(".tar.bz2")
            return Version(stem.rpartition("-")[2])
        except (InvalidWheelFilename, InvalidVersion):
            return None


class _Listing(Struct):
    files: list[IndexFile]
    meta: dict[str, object] = {}


def _read_page(response: "Response") -> _Listing:
    """pypi-simple reads only HTML here: on JSON, which PyPI serves, it takes 10 to 25 times as long."""
    if "json" in response.headers.get("Content-Type", ""):
        return msgspec.json.decode(response.content, type=_Listing)
    from pypi_simple import RepositoryPage, UnsupportedRepoVersionError

    try:
        links = RepositoryPage.from_html(response.text).links
    except UnsupportedRepoVersionError as error:
        return _Listing([], {"api-version": error.declared_version})
    files = []
    for link in links:
        url, fragment = urldefrag(link.url)
        algorithm, _, digest = fragment.partition("=")
        about = {name: link.attrs.get(f"data-{name}") for name in ("upload-time", "requires-python")}
        files.append(
            {
                "filename": unquote(urlsplit(url).path).rpartition("/")[2],
                "url": url,
                "hashes": {algorithm: digest},
                "yanked": "data-yanked" in link.attrs,
                **about,
            }
        )
    return msgspec.convert({"files": files}, _Listing)


class Index:
    """The user's index. Its pages are remembered, so that repeated questions are quick and work offline."""

    def __init__(self, store: Store, downloader: Downloader) -> None:
        self._store = store
        self._downloader = downloader

    def files(self, name: str, max_age: float = 10 * MINUTE) -> list[IndexFile]:
        """Every file of a project, yanked ones too. Raises NotFound if there is no such project."""
        page = self._page(name)

        def read(response: "Response") -> list[IndexFile]:
            try:
                listing = _read_page(response)
            except ValueError as error:
                raise Unavailable(f"The index's page for {name} is not valid: {error}") from error
            if parse_version(api := str(listing.meta.get("api-version", "1"))).major > 1:
                raise Unavailable(f"The index speaks version {api[:20]} of its API.", "Upgrade crashmatrix.")
            if not response.history:
                return listing.files
            moved_to = without_credentials(response.url)
            return [msgspec.structs.replace(file, url=urljoin(moved_to, file.url)) for file in listing.files]

        def ask() -> list[IndexFile]:
            return self._downloader.get(page, f"the index's page for {name}", read, {"Accept": _ACCEPT})

        return remembered(self._store, page, list[IndexFile], max_age, ask)

    def locate(self, name: str, filename: str, anew: bool = False) -> str:
        """A file's address. With `anew`, the index is asked even if the address is remembered."""
        # A file keeps its address, so a page of any age will do as long as it lists the file.
        for max_age in (0,) if anew else (float("inf"), 0):
            for file in self.files(name, max_age):
                if file.filename == filename:
                    return urljoin(self._page(name), file.url)
        raise NotFound(f"The index no longer has {filename}.")

    def _page(self, name: str) -> str:
        return f"{index_url()}/{canonicalize_name(name)}/"


@cache
def _tag_ranks(python: tuple[int, ...], is_free_threaded: bool, glibc: str) -> dict[tags.Tag, int]:
    aliases = {17: ["manylinux2014_x86_64"], 12: ["manylinux2010_x86_64"], 5: ["manylinux1_x86_64"]}
    minors = range(parse_version(glibc).minor, 4, -1)
    platforms = [
        name for minor in minors for name in (f"manylinux_2_{minor}_x86_64", *aliases.get(minor, []))
    ]
    platforms.append("linux_x86_64")
    interpreter = f"cp{python[0]}{python[1]}"
    abi = interpreter + ("t" if is_free_threaded else "m" if python < (3, 8) else "")
    ordered = [
        *tags.cpython_tags(python, [abi], platforms),
        *tags.compatible_tags(python, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(ordered)}


def wheel_rank(filename: str, python: str, glibc: str) -> int | None:
    """How well a wheel fits a Python such as 3.8 or 3.14.2t. Lower is better; None is no fit at all."""
    try:
        offered = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    ranks = _tag_ranks(parse_version(python.removesuffix("t")).release[:2], python.endswith("t"), glibc)
    return min((ranks[tag] for tag in offered if tag in ranks), default=None)


def best_wheel(files: list[IndexFile], python: str, glibc: str) -> IndexFile | None:
    """Of one release's files, the one that pip would choose."""
    ranks = {file.filename: wheel_rank(file.filename, python, glibc) for file in files}
    fitting = [file for file in files if ranks[file.filename] is not None]
    fitting.sort(key=lambda file: parse_wheel_filename(file.filename)[2], reverse=True)
    return min(fitting, key=lambda file: ranks[file.filename] or 0, default=None)
