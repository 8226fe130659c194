"""Python jobs as scripts, for the tests that start them as a user would."""

import sys
import textwrap
from pathlib import Path

import launch

SYSTEM_PYTHON = "/usr/bin/python3"
HEAD = 'import os, sys, time\nimport mrapp\njob = mrapp.Job("test")\n'
# A task calls fired("name") to prove that it came there, and learns whether it is the first.
FIRED = '''
def fired(name):
    with open(name, "a") as file:
        file.write(f"{os.getpid()}\\n")
    with open(name) as file:
        return len(file.readlines()) == 1
'''


def write_job(body, name="job.py", main=True, before=""):
    Path(name).write_text(before + HEAD + FIRED + textwrap.dedent(body) + "\njob.main()\n" * main)


def python(*arguments, program=sys.executable, **options):
    return launch.run(program, *arguments, **options)


def run_job(*arguments, **options):
    return python("job.py", *arguments, **options)


def start_job(*arguments, **options):
    return launch.Running(Path.cwd(), "job.py", *arguments, program=sys.executable, **options)


def firings(name):
    """The process of each call of fired(name)."""
    return [int(pid) for pid in Path(name).read_text().split()] if Path(name).exists() else []
