"""Runs the engine and supervisor tests on a second system: Debian 13 under qemu, as an ordinary user.

Needs root, debootstrap, qemu-system-x86 and e2fsprogs. The guest has no network, so all that it needs is
fetched beforehand. `guest.sh` says what runs in it.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

PROJECT = Path(__file__).parents[2]
STAGES = ("sandbox", "refused", "docker", "containerd", "rootless", "podman")
PACKAGES = (
    *("linux-image-cloud-amd64", "systemd-sysv", "libpam-systemd", "dbus-user-session", "udev", "apparmor"),
    *("docker.io", "docker-cli", "rootlesskit", "slirp4netns", "uidmap", "podman", "passt", "nftables"),
    *("bubblewrap", "python3", "gcc", "libc6-dev", "procps", "iproute2", "ca-certificates"),
)
SERVICE = """\
[Unit]
After=systemd-logind.service apparmor.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/bin/bash /opt/project/checks/hosts/guest.sh {stages}
Environment={selection}
StandardOutput=tty
TTYPath=/dev/ttyS0
"""


def run(*command: object, **variables: str) -> None:
    subprocess.run([*map(str, command)], check=True, cwd=PROJECT, env=os.environ | variables)


def install_system(root: Path, mirror: str | None) -> None:
    run("debootstrap", "--variant=minbase", "trixie", root, *filter(None, [mirror]))
    script = f"""
        mount -t proc proc /proc
        printf 'exit 101' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
        apt-get install -qy --no-install-recommends {" ".join(PACKAGES)} && apt-get clean
        useradd --create-home --groups docker --shell /bin/bash tester
        mkdir -p /var/lib/systemd/linger && touch /var/lib/systemd/linger/tester
        echo kernel.yama.ptrace_scope=1 > /etc/sysctl.d/yama.conf
        systemctl disable docker.service docker.socket containerd.service
        systemctl mask serial-getty@ttyS0.service
    """
    run("unshare", "--mount", "chroot", root, "sh", "-ec", script, DEBIAN_FRONTEND="noninteractive")
    (root / "installed").touch()


def install_project(root: Path, stages: list[str], selection: str) -> None:
    libraries = ("--target", root / "opt/libraries", "--python-version=3.13", "--link-mode=copy")
    run(find_uv_bin(), "pip", "install", "-q", *libraries, "-r", "pyproject.toml", "--group", "tests")
    shutil.rmtree(root / "opt/project", ignore_errors=True)
    for name in ("harness", "tests", "checks"):
        shutil.copytree(PROJECT / name, root / "opt/project" / name)
    shutil.copy(PROJECT / "pyproject.toml", root / "opt/project")
    # Compiling is far slower in the guest. It never imports the large libraries.
    run(
        "chroot",
        root,
        "python3",
        "-m",
        "compileall",
        "-qq",
        "-x",
        "pandas|numpy|matplotlib|fontTools",
        "/opt",
    )
    # These tests use every environment that the others do, and so fill the guest's cache.
    warming = ("tests/supervisor", "tests/engines", "-qk", "sandbox and (across_pythons or glibc)")
    run(sys.executable, "-m", "pytest", *warming, CRASHMATRIX_CACHE=f"{root.parent}/.cache/crashmatrix")
    shutil.rmtree(root / "home/tester/.cache", ignore_errors=True)
    run("cp", "-a", root.parent / ".cache", root / "home/tester")
    run("chroot", root, "chown", "-R", "tester:", "/home/tester", "/opt/project")
    service = SERVICE.format(stages=" ".join(stages), selection=shlex.quote(f"SELECTION={selection}"))
    (root / "etc/systemd/system/checks.service").write_text(service)
    run("chroot", root, "systemctl", "add-wants", "multi-user.target", "checks.service")


def boot(root: Path, disk: Path) -> dict[str, bool]:
    """Shows the guest's console, and gives whether each stage that ran to its end passed."""
    disk.unlink(missing_ok=True)
    run("mkfs.ext4", "-q", "-d", root, disk, "12G")
    command = [
        *("qemu-system-x86_64", "-m", "6G", "-cpu", "Nehalem", "-nic", "none", "-nographic", "-no-reboot"),
        # The guest's clock counts instructions, so its time limits hold however slow or busy the host is.
        *("-icount", "shift=0,sleep=off"),
        *(
            "-kernel",
            str(max(root.glob("boot/vmlinuz-*"))),
            "-initrd",
            str(max(root.glob("boot/initrd.img-*"))),
        ),
        *("-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off panic=-1"),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
    ]
    passed = {}
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace"
    ) as guest:
        for line in guest.stdout or ():
            print(line, end="", flush=True)
            if ending := re.match(r"stage (\w+) ended with status (\d+)", line):
                passed[ending[1]] = ending[2] == "0"
    disk.unlink()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", action="append", choices=STAGES, help="by default all of them")
    parser.add_argument("-k", default="test", metavar="EXPRESSION", help="only these tests, as for pytest")
    parser.add_argument(
        "--folder", type=Path, default=PROJECT / ".nox/debian", help="where the system is kept"
    )
    parser.add_argument("--mirror", help="Debian's mirror, if not debootstrap's own")
    arguments = parser.parse_args()
    root, stages = arguments.folder.resolve() / "root", arguments.stage or list(STAGES)
    if os.getuid() or not all(map(shutil.which, ("debootstrap", "qemu-system-x86_64", "mkfs.ext4"))):
        parser.error("run this as root, with debootstrap, qemu-system-x86 and e2fsprogs installed")
    if not (root / "installed").exists():
        install_system(root, arguments.mirror)
    install_project(root, stages, arguments.k)
    os.nice(19)
    passed = boot(root, root.with_name("disk"))
    for stage in stages:
        print(f"{stage}: {({True: 'passed', False: 'FAILED', None: 'DID NOT RUN'})[passed.get(stage)]}")
    return 0 if all(map(passed.get, stages)) else 1


if __name__ == "__main__":
    sys.exit(main())
