"""Joining the user's terminal to one inside a container."""

import os
import select
import termios
import tty


def relay(remote: int) -> None:
    """Passes keys and output through untouched, until the other end closes."""
    settings = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        while True:
            for source in select.select([0, remote], [], [])[0]:
                try:
                    data = os.read(source, 1 << 16)
                except OSError:  # how a terminal reports its end
                    return
                if not data:
                    return
                while data:
                    data = data[os.write(1 if source == remote else remote, data) :]
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)
