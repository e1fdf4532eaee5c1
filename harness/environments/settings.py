"""The user's mirrors and certificates, as pip, uv and conda would find them."""

import configparser
import os
import re
import ssl
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.request import getproxies

import platformdirs

from harness.errors import BadInput

_UV_NETWORK_SETTINGS = ("UV_HTTP_", "UV_INSECURE_HOST", "UV_KEYRING_", "UV_OFFLINE", "UV_TLS_")


def registries_only() -> bool:
    return os.environ.get("CRASHMATRIX_REGISTRIES_ONLY", "").lower() not in ("", "0", "false", "no")


def _first_variable(*names: str) -> str | None:
    return next((os.environ[name] for name in names if os.environ.get(name)), None)


def _pip_setting(name: str) -> str | None:
    """A value from pip's files. pip has no API for them, is often absent, and takes 0.3 s to be asked."""
    files = [
        *(
            Path(folder, "pip.conf")
            for folder in platformdirs.site_config_dir("pip", multipath=True).split(":")
        ),
        Path("/etc/pip.conf"),
        Path.home() / ".pip" / "pip.conf",
        platformdirs.user_config_path("pip") / "pip.conf",
        Path(sys.prefix) / "pip.conf",
        Path(os.environ.get("PIP_CONFIG_FILE") or os.devnull),
    ]
    config = configparser.RawConfigParser()
    try:
        # As for pip, PIP_CONFIG_FILE=/dev/null switches all of them off.
        config.read([] if os.environ.get("PIP_CONFIG_FILE") == os.devnull else files, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise BadInput(f"Cannot read pip's configuration: {error}", "Correct that file.") from error
    spellings = [
        (section, key) for section in ("install", "global") for key in (name, name.replace("-", "_"))
    ]
    return next((config.get(*place) for place in spellings if config.has_option(*place)), None)


def certificates() -> str | None:
    """The bundle that the user chose for any of the usual tools, or else the system's."""
    chosen = _first_variable("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")
    return chosen or _pip_setting("cert") or ssl.get_default_verify_paths().cafile


def uv_command(*arguments: str, python: str = sys.executable) -> list[str]:
    import uv

    # Left to itself, uv downloads an interpreter from a host that is no registry.
    return [uv.find_uv_bin(), *arguments, "--python", python, "--no-python-downloads", "--color=never"]


def tool_variables() -> dict[str, str]:
    """For uv and cargo: the user's network settings, but none that would change what is resolved."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or name.startswith(_UV_NETWORK_SETTINGS)
    }
    if bundle := certificates():
        variables = {"SSL_CERT_FILE": bundle, "CARGO_HTTP_CAINFO": bundle} | variables
    return variables


def index_url() -> str:
    configured = _first_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    configured = re.sub(r"^[\w.-]+=", "", configured or "")  # uv lets an index have a name
    return (configured or _pip_setting("index-url") or _index_of_uv()).rstrip("/")


@cache
def _index_of_uv() -> str:
    command = uv_command("pip", "compile", "-", "--emit-index-url", "--no-header", "--offline", "--no-cache")
    answer = subprocess.run(command, input="", capture_output=True, text=True)
    found = re.search(r"^--index-url (\S+)", answer.stdout, re.MULTILINE)
    if not found:
        raise BadInput(f"uv cannot tell which index to use: {answer.stderr.strip()}", "Correct its settings.")
    return found[1]


def _conda_setting(pick: Callable[[dict[str, Any]], object]) -> str | None:
    """What `pick` finds in the first of conda's or mamba's files that has it."""
    chosen = _first_variable("CONDARC", "MAMBARC")
    names = (".mambarc", ".condarc", ".conda/.condarc", ".config/conda/.condarc")
    files = (Path(chosen or ""), *(Path.home() / name for name in names), Path("/etc/conda/.condarc"))
    for file in filter(Path.is_file, files):
        import yaml

        try:
            if found := pick(yaml.safe_load(file.read_bytes()) or {}):
                return str(found)
        except (yaml.YAMLError, AttributeError, TypeError, KeyError) as error:
            raise BadInput(f"Cannot read {file}: {error}", "Correct that file.") from error
    return None


def conda_forge_mirror() -> str | None:
    """From conda's or mamba's settings. Pixi's mirrors are applied by rattler itself."""

    def under(alias: str | None) -> str | None:
        return alias and f"{alias.rstrip('/')}/conda-forge"

    def pick(config: dict[str, Any]) -> object:
        mirrors = (config.get("mirrored_channels") or {}).get("conda-forge") or [
            channel.rstrip("/")
            for channel in config.get("channels") or ()
            if re.fullmatch(r"\w+://.*/conda-forge/?", channel)
        ]
        alias = (config.get("custom_channels") or {}).get("conda-forge") or config.get("channel_alias")
        return mirrors[0] if mirrors else under(alias)

    return under(_first_variable("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS")) or _conda_setting(pick)


def adopt_proxy() -> None:
    """A proxy that only pip's or conda's settings name is put where every library and tool looks for one."""
    if getproxies().keys() - {"no"}:
        return
    for scheme in ("http", "https"):
        proxy = (
            _first_variable("PIP_PROXY")
            or _pip_setting("proxy")
            or _conda_setting(lambda config: (config.get("proxy_servers") or {}).get(scheme))  # noqa: B023
        )
        if proxy:
            os.environ[f"{scheme}_proxy"] = proxy
