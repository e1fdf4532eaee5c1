"""Downloads that fail, wheels by address, mirrors, proxies, and no network at all."""

import hashlib
import json

from tests.faults.servers import unused_address
from tests.faults.sites import BOTH

IMPORTS = {"run": ["python", "-c", "import direct"], "expect": "pass"}
NO_PROXY = dict.fromkeys(
    name for word in ("http", "https", "all", "no") for name in (f"{word}_proxy", f"{word.upper()}_PROXY")
)


def test_each_bad_environment_is_a_cell_and_the_rest_go_on(site, mirror):
    mirror.faults[mirror.add_conda("tiny", "1")] = [503, "cut", "hang up"]
    mirror.faults[mirror.add_conda("tiny", "3")] = ["cut"] * 100
    swapped = mirror.add_conda("tiny", "4")
    original, mirror.files[swapped] = mirror.files[swapped], mirror.files[mirror.add_conda("tiny", "2")]
    versions = {"bad": 1, "good": 2, "cut": 3, "swapped": 4, "absent": 5}
    site.write({name: {"conda": f"tiny=={version}"} for name, version in versions.items()})
    run = site.command("run", "--engine=sandbox", "--jobs=8", status=3)
    assert run.outcomes == BOTH | dict.fromkeys(["cut crash", "swapped crash", "absent crash"], "unavailable")
    assert "hash" in run.cells["swapped crash"]["reason"]
    assert mirror.url not in json.dumps(run.cells)
    site.assert_tidy()

    mirror.faults.clear()
    mirror.files[swapped] = original
    mirror.add_conda("tiny", "5")
    resumed = site.command("run", "--engine=sandbox", "--resume", "--env=[bgcs]*")
    assert resumed.outcomes == BOTH | {"cut crash": "pass", "swapped crash": "pass"}
    assert "Resuming: 2 cells" in resumed.said


def test_a_wheel_by_address_is_locked_on_first_use(python_site, mirror):
    site, path = python_site, mirror.add_wheel("direct", "1.0")
    absent = {"python": "3.12", "wheels": f"{mirror.url}/direct-2.0-py3-none-any.whl", "optional": True}
    site.write({"one": {"python": "3.12", "wheels": mirror.url + path}, "absent": absent}, imports=IMPORTS)
    refused = site.command("run", "--engine=sandbox", status=3, CRASHMATRIX_REGISTRIES_ONLY=1)
    assert set(refused.outcomes.values()) == {"unavailable"} and not mirror.requests

    site.variables["CRASHMATRIX_REGISTRIES_ONLY"] = None
    mirror.faults[path] = ["cut"]
    run = site.command("run", "--engine=sandbox")
    assert run.outcomes == {"one imports": "pass", "absent imports": "unavailable"}
    (lock,) = (site.project / "docker" / "locks").iterdir()
    assert json.loads(lock.read_text())["pypi"][0]["sha256"] == hashlib.sha256(mirror.files[path]).hexdigest()

    for name in site.store.names():
        if name.startswith(("wheel-", "prefix-")):
            site.store.remove(name)
    mirror.files[path] = mirror.files[mirror.add_wheel("direct", "1.1")]
    swapped = site.command("run", "--engine=sandbox", "--env=one", status=3).cells["one imports"]
    assert swapped["outcome"] == "unavailable" and "wrong hash" in swapped["reason"]
    site.assert_tidy()


def test_a_token_in_a_wheels_address_reaches_only_its_server(python_site, mirror):
    site, path = python_site, mirror.add_wheel("direct", "1.0")
    addresses = {"one": path, "absent": "/direct-2.0-py3-none-any.whl"}
    site.write(
        {
            name: {"python": "3.12", "wheels": f"{mirror.url}{file}?token=hunter3"}
            for name, file in addresses.items()
        },
        imports=IMPORTS,
    )
    site.variables["CRASHMATRIX_REGISTRIES_ONLY"] = None
    for _ in ("makes the lock", "installs from it"):
        mirror.requests.clear()
        run = site.command("run", "--engine=sandbox", status=3)
        assert run.outcomes == {"one imports": "pass", "absent imports": "unavailable"}
        assert f"{path}?token=hunter3" in mirror.requests and "hunter" not in run.said
        for name in site.store.names():
            if name.startswith(("wheel-", "prefix-")):
                site.store.remove(name)
    written = [
        file for folder in (site.project, site.store.records) for file in folder.rglob("*") if file.is_file()
    ]
    assert [file.name for file in written if b"hunter" in file.read_bytes()] == ["matrix.yaml"]


def test_mirrors_behind_a_proxy_from_pips_and_condas_files_and_then_offline(python_site, mirror):
    """Only the proxy reaches these mirrors: nothing listens at their address."""
    site, hidden = python_site, f"http://{unused_address()}"
    proxy, mirror.url = mirror.url, hidden
    mirror.add_wheel("direct", "1.0")
    mirror.add_conda("tiny", "1")
    (site.home / ".config/pip").mkdir(parents=True)
    (site.home / ".config/pip/pip.conf").write_text(
        f"[global]\nindex-url = {hidden}/simple\nproxy = {proxy}\n"
    )
    home = {"HOME": site.home, "XDG_CONFIG_HOME": None, "PIP_CONFIG_FILE": None, "PIP_INDEX_URL": None}
    site.write({"one": {"python": "3.12", "pypi": "direct"}}, imports=IMPORTS)
    assert site.command("run", "--engine=sandbox", **home, **NO_PROXY).outcomes == {"one imports": "pass"}

    (site.home / ".condarc").write_text(f"channels: [{hidden}/conda-forge]\n")
    site.write({"one": {"python": "3.12", "pypi": "direct"}, "two": {"conda": "tiny"}})
    site.write(imports=IMPORTS, true={"run": "true"})
    variables = home | NO_PROXY | {"HTTP_PROXY": proxy, "CONDARC": None, "CONDA_CHANNEL_ALIAS": None}
    online = site.command("run", "--engine=sandbox", **variables)
    assert online.outcomes["two true"] == "pass"
    assert all(request.startswith(hidden) for request in mirror.requests)

    mirror.requests.clear()
    offline = variables | dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], hidden)
    assert site.command("run", "--engine=sandbox", **offline).outcomes == online.outcomes
    assert not mirror.requests
    assert "127.0.0.1" not in "".join(lock.read_text() for lock in site.project.glob("docker/locks/*"))
