"""Joining the user's terminal or streams to those of a container."""

import os
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress


def relay(output: Iterable[tuple[int, bytes]], send: Callable[[bytes], object]) -> None:
    """Shows the output, which comes with the number of its stream, and sends what is typed until it ends.

    The end of the input is sent as no bytes.
    """

    def feed() -> None:
        with suppress(OSError):
            while data := os.read(0, 1 << 16):
                send(data)
            send(b"")

    with ExitStack() as restore:
        if os.isatty(0):
            restore.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0)
        threading.Thread(target=feed, daemon=True).start()
        with suppress(OSError):  # how a terminal reports its end
            for number, data in output:
                stream = sys.stderr if number == 2 else sys.stdout
                stream.buffer.write(data)
                stream.buffer.flush()
