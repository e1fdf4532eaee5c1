"""The one command that lets an engine start on a machine where none does."""

import platform
from contextlib import suppress
from pathlib import Path

_PROFILE = "bwrap-userns-restrict"
# By the ID or ID_LIKE of os-release.
_INSTALLERS = {
    "debian": "apt install podman uidmap",
    "fedora": "dnf install podman",
    "suse": "zypper install podman",
    "arch": "pacman -S podman",
    "alpine": "apk add podman",
}
# Kernel settings that forbid user namespaces at 0, each with a value that allows them.
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}


def remedy(root: Path = Path("/")) -> str:
    """What to do where bubblewrap is refused, judged by the system's files under `root`."""

    def setting(name: str) -> str | None:
        with suppress(OSError):
            return (root / "proc/sys" / name.replace(".", "/")).read_text().strip()
        return None

    if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        return "Start this container with `-v /var/run/docker.sock:/var/run/docker.sock`."
    for name, value in _SWITCHES.items():
        if setting(name) == "0":
            return f"Allow user namespaces: sudo sysctl {name}={value}"
    # Ubuntu allows them only to programs with an AppArmor profile, and ships bubblewrap's from 25.04 on.
    if setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        command = "sudo apt install bubblewrap"
        if not (root / "etc/apparmor.d" / _PROFILE).exists():
            command += (
                f" apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/{_PROFILE} /etc/apparmor.d"
                " && sudo systemctl reload apparmor"
            )
        return f"Install the system's bubblewrap, which AppArmor allows: {command}"
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        for family in (release["ID"], *release.get("ID_LIKE", "").split()):
            if family in _INSTALLERS:
                return f"Install Podman: sudo {_INSTALLERS[family]}"
    return "Install Podman or Docker."
