"""Images in a registry, and images on another base."""

import json
import re
import shutil
import socket
import subprocess

import pytest

from harness.environments import base
from harness.environments.layers import Layer, tar_layers
from tests.faults.servers import unused_address
from tests.faults.sites import BOTH, CRASH, wait_for


@pytest.fixture
def registry(tmp_path, docker_client):
    if not (program := shutil.which("docker-registry")):
        pytest.skip("docker-registry is not installed")
    host, port = (address := unused_address()).split(":")
    storage = {"filesystem": {"rootdirectory": str(tmp_path)}}
    (tmp_path / "config.yml").write_text(
        json.dumps({"version": 0.1, "storage": storage, "http": {"addr": address}})
    )

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex((host, int(port)))

    quiet = subprocess.DEVNULL
    with subprocess.Popen([program, "serve", tmp_path / "config.yml"], stdout=quiet, stderr=quiet) as server:
        try:
            wait_for(listens)
            yield f"{address}/team/crashes"
        finally:
            server.kill()


def test_a_pushed_image_outlives_its_packages(site, mirror, registry, docker_client):
    mirror.add_conda("tiny", "1", registry.encode())  # so that no other cache has this image
    site.variables["CRASHMATRIX_REGISTRIES_ONLY"] = None
    run = ("run", "--engine=docker", "--env=bad", "--registry", registry)
    pushed = site.command(*run, "--push", "--images-only")
    assert "Cannot pull" not in pushed.said and not (site.project / "results").exists()
    [tag] = re.findall(r"bad: (\S+) is ready", pushed.said)
    site.command("clean", "--all")
    assert not any(tag in " ".join(image["RepoTags"] or ()) for image in docker_client.images())

    mirror.files.clear()
    mirror.requests.clear()
    pulled = site.command(*run).cells["bad crash"]
    assert (pulled["outcome"], pulled["provenance"]["image"], mirror.requests) == ("segfault", tag, [])
    assert pulled["frames"] and f"image {tag}" in site.command("clean").said


def test_a_registry_that_is_down_loses_no_cell(site, docker_client):
    site.variables["CRASHMATRIX_REGISTRIES_ONLY"] = None
    registry = f"{unused_address()}/crashes"
    run = site.command("run", "--engine=docker", "--env=bad", "--registry", registry, "--push", status=3)
    assert run.outcomes == {"bad crash": "segfault"} and "Cannot push" in run.said
    assert not any(registry in " ".join(image["RepoTags"] or ()) for image in docker_client.images())


@pytest.fixture
def base_image(site, docker_client, tmp_path):
    """Like a distribution's: it has no folders of ours, and has an entry point and a variable."""
    source = site.store.entries / base.base_entry(base.DEFAULT_GLIBC)
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text("ID=other\n")
    for name in ("bin", "lib64"):
        (tmp_path / name).symlink_to(f"usr/{name}")
    name = f"other-base:{site.store.identity}"
    settings = ['ENTRYPOINT ["false"]', "ENV FROM_THE_BASE=1"]
    layers = [Layer(tmp_path), Layer(source / "usr", "usr")]
    docker_client.import_image_from_stream(tar_layers(layers), name, changes=settings)
    yield name
    site.remove_images()
    docker_client.remove_image(name)


def test_an_environment_on_a_local_base_image(site, base_image, docker_client):
    absent = {"base-image": f"{unused_address()}/absent:1", "optional": True}
    script = (
        'grep -q other /etc/os-release && test -z "$FROM_THE_BASE" && touch here ~/there && ! touch /etc/x'
    )
    site.write({"bad": {"conda": "tiny==1", "base-image": base_image}, "absent": absent}, crash=CRASH)
    site.write(look={"run": ["sh", "-c", script], "expect": "pass"})
    run = site.command("run", "--engine=docker")
    unavailable = {"absent crash": "unavailable", "absent look": "unavailable"}
    assert run.outcomes == {"bad crash": "segfault", "bad look": "pass"} | unavailable
    assert run.cells["bad crash"]["frames"] and not site.containers(docker_client)
    labels = docker_client.inspect_image(run.cells["bad crash"]["provenance"]["image"])["Config"]["Labels"]
    assert site.store.identity not in (labels or {}).values()

    cell = site.command("run", "--engine=sandbox", status=3).cells["bad crash"]
    assert cell["outcome"] == "unavailable" and "needs Docker" in cell["reason"]


def test_a_strict_umask_does_not_hide_the_environment(site, docker_client):
    strict = ["sh", "-c", 'umask 077; exec "$@"', "-"]
    assert site.command("run", "--engine=docker", under=strict).outcomes == BOTH
