"""Runs one attempt from its start to the death of its last process."""

import os
import select
import time

from . import procfs
from .activity import Activity
from .channel import HarnessLink, Message
from .launch import Launch
from .limits import LimitWatch
from .output import Output
from .stacks import describe_hang
from .tracer import Tracer

_SAMPLE_SECONDS = 0.05
_SHORTEST_NAP = 0.002
# How long the processes that outlive the first get to crash: asleep, and while they work.
_GRACE_SECONDS = 0.6
_WORKING_GRACE_SECONDS = 2.0
_MOST_LEFT_OVER = 8


def patience(timeout: float) -> float:
    """The seconds after which even an attempt that was starved of the processor is given up."""
    return 5 * timeout + 30


class RunningAttempt:
    def __init__(self, request: Message, harness: HarnessLink, child_events: int) -> None:
        self._timeout: float = request["timeout"]
        self._harness = harness
        self._child_events = child_events
        self._limits = LimitWatch(request["limits"])
        self._stdout, self._stderr = (Output(request["limits"]["output"]) for _ in range(2))
        self._launch = Launch(request, self._stdout.inlet, self._stderr.inlet)
        self._began = time.monotonic()
        self._ours = (os.getpid(), self._launch.keeper)
        self._tracer = Tracer(self._launch, before_crash=self._limits.check_before_crash)
        self._activity = Activity()
        self._next_sample = _SAMPLE_SECONDS
        self._idle = False
        self._own_thread = procfs.Thread(1, 1)
        self._wakings = 0  # by the tree, since the last sample
        self._outputs = {output.descriptor: output for output in (self._stdout, self._stderr)}
        self._poll = select.poll()
        for descriptor in (harness.incoming, child_events, *self._outputs):
            self._poll.register(descriptor, select.POLLIN)

    def observe(self) -> Message:
        """The fields of `verdicts.observations.Attempt`."""
        limits, tracer, launch = self._limits, self._tracer, self._launch
        while not (tracer.first_ended or self._stopped() or self._charged() >= self._timeout):
            self._step()
        seconds = self._elapsed()
        hang, left_over = None, []
        if tracer.first_ended:
            left_over = self._wait_for_survivors()
        elif not self._stopped():
            hang = describe_hang(procfs.threads(self._ours), self._activity.busy_threads(), launch)
        elif not (limits.oom or limits.spoiled):
            limits.spoiled = (
                f"the machine is too busy: in {seconds:.0f} s the attempt got only "
                f"{self._charged():.1f} s of its {self._timeout:g} s"
            )
        limits.check_space()
        tracer.kill_all()
        limits.check_kernel(killed=any(death["signal"] == "SIGKILL" for death in tracer.deaths))
        stderr = self._stderr.finish()
        if tracer.exit_status and not (tracer.crashed or limits.oom):
            limits.check_last_words(stderr)
        if tracer.exit_status != 0 or tracer.crashed:
            limits.check_host(seconds)
        return {
            "seconds": round(seconds, 4),
            "traced": launch.traced,
            "exit_status": tracer.exit_status,
            "deaths": tracer.deaths,
            "hang": hang,
            "oom": limits.oom,
            "spoiled": launch.finish() or limits.spoiled,
            "unseen": launch.refusal
            and f"ptrace is forbidden here ({launch.refusal}): no stacks, nor crashes of child processes.",
            "failed_children": tracer.failed_children,
            "left_over": left_over,
            "stdout": self._stdout.finish(),
            "stderr": stderr,
        }

    def _wait_for_survivors(self) -> list[str]:
        """Gives the processes that outlive the first some time to end. Returns the commands of the rest."""
        ended = self._charged()
        while not self._stopped() and any(pid not in self._ours for pid in procfs.pids()):
            if self._charged() - ended >= (_GRACE_SECONDS if self._idle else _WORKING_GRACE_SECONDS):
                break
            self._step()
        alive = {thread.pid: thread.tid for thread in procfs.threads(self._ours) if thread.alive}
        return list(dict.fromkeys(map(procfs.command_of, alive.values())))[:_MOST_LEFT_OVER]

    def _elapsed(self) -> float:
        return time.monotonic() - self._began - self._tracer.held

    def _charged(self) -> float:
        """The seconds that count against the time limit."""
        return self._elapsed() - self._activity.starved

    def _stopped(self) -> bool:
        return bool(self._limits.oom or self._limits.spoiled) or self._elapsed() > patience(self._timeout)

    def _step(self) -> None:
        nap = min(self._next_sample - self._elapsed(), self._limits.seconds_to_fill)
        for descriptor, _ in self._poll.poll(0 if self._tracer.behind else 1000 * max(nap, _SHORTEST_NAP)):
            self._wakings += 1
            if descriptor == self._child_events:
                os.read(descriptor, 1024)
            elif descriptor == self._harness.incoming:
                self._harness.fill()
            elif not self._outputs[descriptor].drain():
                self._poll.unregister(descriptor)
        self._tracer.pump()
        self._limits.check_space()
        crowded = len(self._tracer.tids) > self._limits.processes
        if crowded or self._elapsed() >= self._next_sample or self._charged() >= self._timeout:
            self._sample()

    def _sample(self) -> None:
        now, work = self._elapsed(), time.process_time()
        threads = procfs.threads(self._ours)
        before, own = self._own_thread, procfs.Thread(1, 1)
        # A tree that keeps writing or forking sleeps whenever the supervisor lags, but is not at rest.
        served = (own.ran - before.ran, own.waited - before.waited) if self._wakings else (0, 0)
        self._own_thread, self._wakings = own, 0
        self._activity.record(threads, now, served)
        self._limits.check_tree(threads)
        if self._idle != self._activity.idle:
            self._idle = not self._idle
            self._harness.send(event="idle" if self._idle else "busy")
        # Looking at a large tree must not take the processor away from it.
        self._next_sample = now + max(_SAMPLE_SECONDS, 5 * (time.process_time() - work))
