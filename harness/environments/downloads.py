"""HTTP on the host, with the user's proxies and certificates. Passing faults are retried."""

import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from harness.environments.settings import certificates, index_url
from harness.errors import Unavailable
from harness.progress import Progress

# Work that is cached downloads nothing, and should not wait for this import.
if TYPE_CHECKING:
    import requests

T = TypeVar("T")

_RETRIES = 3
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
# For so many seconds, a server that could not be reached gets one try a request. Offline work stays quick.
_OUT_OF_REACH = 30
_CHUNK = 1 << 20
_CHECK_THE_NETWORK = "Check the network, proxy and mirror."


class NotFound(Unavailable):
    """The server answered that it has no such thing."""


class _CutShort(Exception):
    """The server stopped, or the connection did, while the content was being read."""


@cache
def _session(retries: int) -> "requests.Session":
    import requests
    from urllib3.util import Retry

    retry = Retry(
        retries,
        backoff_factor=0.7,
        status_forcelist=_PASSING_STATUSES,
        raise_on_status=False,
        retry_after_max=30,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=32, max_retries=retry))
    return session


class Downloader:
    """Its errors name what was wanted, and never the address, which may hold a password."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._certificates = certificates() or True
        self._given_up: dict[str, float] = {}  # until when, by server

    def get(
        self, url: str, what: str, read: Callable[["requests.Response"], T], headers: dict[str, str]
    ) -> T:
        """What `read` makes of the answer. urllib3 repeats a request only until its content begins."""
        import requests

        for _ in range(1 + _RETRIES):
            with self._open(url, what, headers) as response, suppress(requests.RequestException, _CutShort):
                return read(response)
        raise Unavailable(
            f"Cannot download {what}: the download was cut short or damaged.", _CHECK_THE_NETWORK
        )

    def _open(self, url: str, what: str, headers: dict[str, str]) -> "requests.Response":
        import requests

        is_out_of_reach = time.monotonic() < self._given_up.get(_server(url), 0)
        try:
            response = _session(0 if is_out_of_reach else _RETRIES).get(
                url,
                headers=headers,
                auth=_index_login(url),
                stream=True,
                timeout=(15, 180),
                verify=self._certificates,
            )
        except requests.RequestException as error:
            if isinstance(error, requests.ConnectionError):
                self._given_up[_server(url)] = time.monotonic() + _OUT_OF_REACH
            raise Unavailable(f"Cannot download {what}: {_cause(error)}.", _CHECK_THE_NETWORK) from None
        self._given_up.pop(_server(url), None)
        if not response.ok:
            response.close()
            kind = NotFound if response.status_code in (404, 410) else Unavailable
            hint = _CHECK_THE_NETWORK if response.status_code in _PASSING_STATUSES else None
            raise kind(f"Cannot download {what}: the server answered {response.status_code}.", hint)
        return response

    def save(self, url: str, target: Path, sha256: str | None) -> str:
        """Saves a file, checks its hash if that is known, and gives the hash."""

        def read(response: "requests.Response") -> str:
            # Some servers call a .tar.gz an encoded .tar, but the hash is that of the file as it is.
            if target.name.endswith("gz"):
                response.raw.headers.discard("Content-Encoding")
            total = response.raw.length_remaining
            try:
                with self._progress.task(target.name, total, "bytes") as advance:
                    return _write_checked(response.iter_content(_CHUNK), target, sha256, advance)
            except Unavailable as error:
                if total is None and not response.raw.chunked:  # then only the hash shows a cut
                    raise _CutShort from error
                raise

        return self.get(url, target.name, read, {"Accept-Encoding": "identity"})


def _server(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _index_login(url: str) -> tuple[str, str] | None:
    """A mirror's pages link to its files without the password, which goes to that server alone."""
    index = urlsplit(index_url())
    if index.username and _server(url) == _server(index_url()):
        return unquote(index.username), unquote(index.password or "")
    return None


def copy_checked(source: Path, target: Path, sha256: str | None) -> str:
    """Does for a local file what `Downloader.save` does for an address."""
    if not source.is_file():
        raise Unavailable(f"There is no file {source.name}.", f"It was looked for in {source.parent}.")
    with source.open("rb") as file:
        return _write_checked(iter(lambda: file.read(_CHUNK), b""), target, sha256, lambda amount: None)


def _write_checked(
    chunks: Iterable[bytes], target: Path, sha256: str | None, advance: Callable[[int], None]
) -> str:
    digest = hashlib.sha256()
    with target.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
            advance(len(chunk))
    if sha256 and digest.hexdigest() != sha256.lower():
        raise Unavailable(
            f"{target.name} has the wrong hash: SHA-256 {digest.hexdigest()}, not {sha256}.",
            "The file was changed or damaged at its source. Nothing of it was installed.",
        )
    return digest.hexdigest()


def _cause(error: "requests.RequestException") -> str:
    """Why a request failed. The library's own messages name the host, and may hold a password."""
    import requests

    causes = {
        requests.exceptions.SSLError: "its certificate is not trusted (SSL_CERT_FILE names a bundle)",
        requests.exceptions.ProxyError: "the proxy refused the connection",
        requests.exceptions.Timeout: "the server did not answer in time",
        requests.exceptions.InvalidSchema: "its address, or the proxy's, is neither http nor https",
        requests.exceptions.ConnectionError: "the server cannot be reached",
    }
    return next((text for kind, text in causes.items() if isinstance(error, kind)), type(error).__name__)
