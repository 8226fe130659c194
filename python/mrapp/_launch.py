"""Job.run: on ranks that are already there, or on new ones that mrapp-launch starts."""

from __future__ import annotations

import codecs
import os
import pickle
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from typing import Any, BinaryIO, NoReturn

from . import _core, _threads
from ._commands import program_path
from ._formats import Path, Paths, path_list
from ._identity import digest_of_objects, digest_of_sources
from ._plan import Definition, Hooks
from ._result import Result

# What a new rank runs. It finds its modules where the caller does.
BOOTSTRAP = ("import pickle, sys; file = open(sys.argv[1], 'rb'); sys.path[:] = pickle.load(file); "
             "from mrapp._launch import serve; serve(file)")
# The message is in the exception, and so not above.
SEE_ABOVE = "; see the message above"
ERRORS = {1: _core.Failed, 2: _core.Refused, 75: _core.Stopped}


class _TemporaryDirectory:
    """It is removed with this object, and with no warning."""

    def __init__(self, parent: str | None) -> None:
        self.name = tempfile.mkdtemp(prefix="mrapp-run-", dir=parent)
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


def _words(value: Any) -> list[str]:
    values = value if isinstance(value, (list, tuple)) else [value]
    return [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in values]


def _arguments(definition: Definition, inputs: Paths, output: str, options: dict[str, Any]) -> list[str]:
    flags = {option.keyword: option.flag for option in definition.options}
    words = ["--output", output]
    for name, value in options.items():
        flag = flags.get(name, "--" + name.replace("_", "-"))
        if value is None or not flag.startswith("-"):
            continue
        if isinstance(value, bool):
            words += [f"{flag}={value}".lower()] if flag.startswith("--") else [flag] * value
        else:
            words += [word for each in _words(value) for word in (flag, each)]
    for name, flag in flags.items():
        if not flag.startswith("-") and name not in options:
            raise TypeError(f"run() needs the job's argument {name}")
    required = [word for name, flag in flags.items() if not flag.startswith("-")
                for word in _words(options[name])]
    rest = required + path_list(inputs)
    return words + ["--", *rest] if rest else words


def _in_keywords(error: _core.Error) -> _core.Error:
    message = str(error)
    for flag in "overwrite", "accept-rebuilt":
        message = message.replace(f"give --{flag}", f"give {flag.replace('-', '_')}=True")
        message = message.replace(f"or --{flag}", f"or {flag.replace('-', '_')}=True")
    return type(error)(message.replace("the same command", "the same call"))


def _ranks_around(comm: Any) -> Any:
    """The communicator on which all ranks have called run(), or None."""
    mpi = sys.modules.get("mpi4py.MPI")
    if comm is not None or not _core.is_one_of_several_ranks():
        return comm
    return mpi.COMM_WORLD if mpi and mpi.Is_initialized() else "world"


def run(definition: Definition, inputs: Paths, output: Path | None, workers: int | None, comm: Any,
        options: dict[str, Any]) -> Result:
    if workers is not None and workers < 1:
        raise ValueError("workers must be at least 1; local=True runs the job in this process")
    comm = _ranks_around(comm)
    if output is None and comm is not None:
        raise TypeError("on ranks that are already running, run() needs an output that all of them see")
    # In an allocation the workers may be on other nodes, with other disks under /tmp.
    shared = os.getcwd() if os.environ.get("SLURM_JOB_NUM_NODES", "1") != "1" else None
    temporary = _TemporaryDirectory(shared) if comm is None else None
    place = os.path.join(temporary.name, "out") if temporary and output is None else os.fspath(output or "")
    arguments = _arguments(definition, inputs, place, options)
    # Unlike a script's, these functions may have been made from anything that the caller holds.
    digest = digest_of_sources(definition.functions()) + digest_of_objects(definition)
    try:
        with Hooks(definition, digest, keeps_types=output is None) as hooks:
            program = hooks.program()
            parsed = program.parse(arguments)
            if temporary is None or parsed["local"]:
                report = program.run(comm)
            else:
                hooks.build(place, False)  # so that a mistake is told before any process starts
                report = _launch(hooks, temporary.name, arguments, place, workers, not options.get("quiet"))
    except _core.Error as error:
        raise _in_keywords(error) from _core.take_last_failure()
    return Result(place, report, parsed["db"], temporary if output is None else None,
                  definition.writer._reader() if definition.writer else None)


def _launch(hooks: Hooks, directory: str, arguments: list[str], output: str, workers: int | None,
            shows_progress: bool) -> str:
    import cloudpickle
    job, outcome = os.path.join(directory, "job"), os.path.join(directory, "outcome")
    with open(job, "wb") as file:
        pickle.dump(sys.path, file)
        try:
            cloudpickle.dump((hooks, outcome), file)
        except (TypeError, pickle.PicklingError) as error:
            raise _core.Refused(f"the job cannot be sent to its workers: {error}; make that object in the "
                                "__init__ of a class that you give to map, or use job.main()") from error

    command = [program_path("mrapp-launch"), "--requeues=0"]
    command += [f"--ranks={workers + 1}"] if workers else []  # rank 0 hands out the tasks
    command += [] if output.startswith(("store:", "table:")) else [f"--job-out={output}"]
    environment = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", **os.environ}
    _threads.set_limits(environment)
    if shows_progress and ("ipykernel" in sys.modules or sys.stderr.isatty()):
        environment["MRAPP_LIVE_PROGRESS"] = "1"
    status = _relay([*command, sys.executable, "-c", BOOTSTRAP, job, *arguments], environment)

    if not os.path.exists(outcome):
        raise ERRORS.get(status, _core.Failed)("the job did not run to its end; see the messages above")
    with open(outcome, "rb") as handed:
        ended, size, rest = handed.read().split(b" ", 2)
    if int(ended) != 0:
        raise ERRORS[int(ended)](rest[:int(size)].decode(errors="surrogateescape"))
    return rest[int(size):].decode(errors="surrogateescape")


def _relay(command: list[str], environment: dict[str, str]) -> int:
    """Runs the launcher, and copies what it prints to sys.stdout and sys.stderr, as a notebook needs."""
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as launcher, selectors.DefaultSelector() as pipes:
        for pipe, stream in (launcher.stdout, sys.stdout), (launcher.stderr, sys.stderr):
            assert pipe is not None
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            pipes.register(pipe, selectors.EVENT_READ, (stream, decoder))
        try:
            while pipes.get_map():
                ready = pipes.select(0.2)
                if not ready and launcher.poll() is not None:
                    break  # a process that a task left behind has the pipes
                for key, _ in ready:
                    stream, decoder = key.data
                    data = os.read(key.fd, 1 << 16)
                    if not data:
                        pipes.unregister(key.fileobj)
                    stream.write(decoder.decode(data).replace(SEE_ABOVE, ""))
                    stream.flush()
        except BaseException:
            launcher.send_signal(signal.SIGTERM)  # the job stops, and can resume
            launcher.communicate()
            raise
        return launcher.wait()


def serve(file: BinaryIO) -> NoReturn:
    """The life of a new rank."""
    hooks, outcome = pickle.load(file)
    file.close()
    with hooks:
        program = hooks.program()
        program.hand_over_to(outcome)
        sys.exit(program.main(["mrapp", *sys.argv[2:]]))
