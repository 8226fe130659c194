"""The commands that pip installs. Each becomes the program of that name in this package."""

import os
import signal
import sys
from typing import NoReturn


def program_path(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), "bin", name)


def _become(name: str) -> NoReturn:
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them, which exec would pass on
        signal.signal(number, signal.SIG_DFL)
    os.execv(program_path(name), [name, *sys.argv[1:]])


def mrapp() -> NoReturn:
    _become("mrapp")


def mrapp_launch() -> NoReturn:
    _become("mrapp-launch")
