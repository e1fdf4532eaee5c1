#!/bin/bash
# Runs as root in the guest that debian.py boots. Each argument is a stage, which sets the machine up as some
# users have theirs, and then runs tests as an ordinary user.

as_tester() {
    runuser -u tester -- env XDG_RUNTIME_DIR=/run/user/1000 PYTHONPATH=/opt/project:/opt/libraries \
        PATH=/opt/libraries/bin:/usr/share/docker.io/contrib:/usr/bin:/usr/sbin "$@"
}

# tests EXPRESSION [VARIABLE=VALUE]...
tests() {
    as_tester "${@:2}" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest tests/engines tests/supervisor \
        -k "($1) and ($SELECTION)" -v --tb=short --color=no -p no:cacheprovider -p pytest_timeout -rfEs
}

# Says what the engine is, and fails unless it can be used: the tests would only be skipped.
works() {
    as_tester "${@:2}" python3 -c "
from harness.progress import Progress
from harness.running.checkup import check_engine
print(answer := check_engine('$1', Progress()))
raise SystemExit(not answer[0])"
}

with_docker() {
    mkdir -p /etc/docker
    echo "{\"features\": {\"containerd-snapshotter\": $1}}" > /etc/docker/daemon.json
    systemctl start docker
    docker info | grep -E 'Version|Driver|driver-type|apparmor'
    works docker && tests "$2"
    local status=$?
    systemctl stop docker.socket docker
    return $status
}

stage_sandbox() { works sandbox && tests sandbox; }

# As on Ubuntu, AppArmor lets only the system's bubblewrap isolate.
stage_refused() {
    echo 'profile ours /home/tester/**/bwrap { file, }' > /tmp/profile
    apparmor_parser --add /tmp/profile || return
    works sandbox | tee /dev/stderr | grep -q "the system's" && tests 'sandbox and test_isolation'
    local status=$?
    apparmor_parser --remove /tmp/profile
    return $status
}

stage_docker() { with_docker false docker; }

stage_containerd() { with_docker true docker; }

stage_rootless() {
    local host=DOCKER_HOST=unix:///run/user/1000/docker.sock
    as_tester systemd-run --user --unit rootless --setenv PATH --property Delegate=yes --service-type notify \
        --property NotifyAccess=all dockerd-rootless.sh || return
    works docker $host && tests docker $host
    local status=$?
    as_tester systemctl --user stop rootless
    return $status
}

# As it is installed, with no service running.
stage_podman() {
    as_tester systemctl --user stop podman.socket
    works docker | tee /dev/stderr | grep -q Podman && tests docker
}

cd /opt/project || exit
systemctl start user@1000.service
echo "kernel $(uname -r), $(stat -fc %T /sys/fs/cgroup), Yama $(< /proc/sys/kernel/yama/ptrace_scope)," \
    "modules $(< /sys/kernel/security/lsm)"
for stage; do
    "stage_$stage" 2>&1
    echo "stage $stage ended with status $?"
done | cat
