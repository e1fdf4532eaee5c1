"""Making other programs' failures and logs fit to publish."""

import errno
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from harness.environments.settings import conda_forge_mirror, index_url
from harness.errors import CrashmatrixError, Obstacle

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


def publishable(text: str) -> str:
    """Without addresses, which can hold a mirror's password, and without this machine's folders."""
    text = re.sub(
        r"\b(?:[a-z]+\+)?(?:https?|file)://[^\s`'\")]*?([^/@\s`'\")?]*)(\?[^\s`'\")]*)?(?=[\s`'\")]|$)",
        _file_name,
        text,
    )
    text = re.sub(r"/[^\n`'\"]*?/crashmatrix-entries/", "<cache>/", text)
    text = text.replace(f"{Path.home()}/", "~/")
    return " ".join(text.split())[:1200]


def without_registries(log: str) -> str:
    """Results are published, and a mirror's name and password are private."""
    if "://" not in log:
        return log
    for address in filter(None, (index_url(), conda_forge_mirror())):
        if host := urlsplit(address).netloc.rpartition("@")[2]:
            log = re.sub(rf"://([^\s/]*@)?{re.escape(host)}(?![\w-]|\.\w)", "://<registry>", log)
    return log


def _file_name(address: re.Match[str]) -> str:
    return address[1] if re.search(r"\.(whl|conda|bz2|gz|zip|zst|json|crate):?$", address[1]) else "<address>"


def failure(
    kind: type[CrashmatrixError],
    what: str,
    detail: object,
    hint: str | None = None,
    obstacle: Obstacle | None = None,
) -> Exception:
    """A full disk is the machine's fault, whichever tool met it, and must not become an environment's."""
    for number in (*FULL_DISK, errno.EFBIG):
        if os.strerror(number).lower() in str(detail).lower():
            return OSError(number, os.strerror(number))
    return kind(f"{what}: {publishable(str(detail))}", hint, obstacle)


def full_disk() -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
