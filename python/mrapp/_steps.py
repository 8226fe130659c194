"""The pieces of a job: its functions, options and side data, and what they hold during one run."""

from __future__ import annotations

import os
from types import FunctionType
from typing import TYPE_CHECKING, Any, Callable, Generic, TypeVar

from . import _threads

if TYPE_CHECKING:
    from ._pipeline import Stage

T = TypeVar("T")

# By name, since a worker of Job.run may have two copies of an Option: one pickled and one imported.
option_values: dict[str, Any] = {}
# Each class has one instance in a process, for all its tasks and all stages.
instances: dict[type, Any] = {}
this_run = [object()]


def forget_run() -> None:
    """So that the next job in this process starts afresh."""
    option_values.clear()
    instances.clear()
    this_run[0] = object()


class Reducer:
    """A reducer that runs in C++, and also combines. All but `count` and `first` pass over None."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"mrapp.{self.name}"


sum = Reducer("sum")
"""The exact sum of numbers, or element by element of tuples or NumPy arrays. A float is rounded once."""
mean = Reducer("mean")
"""That sum, divided by the number of values."""
count = Reducer("count")
"""The number of values."""
min = Reducer("min")
"""The least value, in the order of keys."""
max = Reducer("max")
"""The greatest value, in the order of keys."""
first = Reducer("first")
"""The value that comes first in the input."""


class Option(Generic[T]):
    """One of a job's own options. Job.option makes it."""

    def __init__(self, names: str, default: T, help: str) -> None:
        if not isinstance(default, (bool, int, float, str, list)):
            raise TypeError(f"the default of {names} gives its type: bool, int, float, str or a list of str")
        self.names = names.replace(" ", "")
        self.flag = sorted(self.names.split(","), key=len)[-1]
        self.keyword = self.flag.lstrip("-").replace("-", "_")
        self.default = default
        self.help = help

    @property
    def value(self) -> T:
        """What the command line or Job.run gave, while the job runs. Before that it is the default."""
        value: T = option_values.get(self.names, self.default)
        return value

    def __bool__(self) -> bool:
        raise TypeError(f"use the .value of the option {self.flag}")

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Option) else bool(self)

    __hash__ = object.__hash__


class SideData(Generic[T]):
    """A file or directory that tasks read for themselves. Job.side_data makes it."""

    def __init__(self, place: str | os.PathLike[str] | Option[str] | Stage, load: Callable[[str], T]) -> None:
        self._place = place
        self._load = load
        self._run: object = None

    @property
    def path(self) -> str:
        """Where it is."""
        return self._place.value if isinstance(self._place, Option) else os.fspath(self._place)

    @property
    def value(self) -> T:
        """What `load` made of the path. Each worker calls it once."""
        if self._run is not this_run[0]:
            self._value = self._load(self.path)
            self._run = this_run[0]
        return self._value

    def __reduce__(self) -> tuple[object, ...]:
        return SideData, (self._place, self._load)


def _nothing() -> None:
    pass


def takes_several(function: Any) -> bool:
    """Whether it needs more than one argument."""
    if isinstance(function, FunctionType) and not hasattr(function, "__wrapped__"):
        return function.__code__.co_argcount - len(function.__defaults__ or ()) > 1
    import inspect
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # a function in C may have no signature
        pass
    return False


class Loaded:
    """A map or reduce that is ready for a task."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.spreads = takes_several(function)
        self.begin_task = getattr(function, "begin_task", _nothing)
        self.end_task = getattr(function, "end_task", _nothing)


class Step:
    """A map or reduce: a function, or a class whose instances are called."""

    def __init__(self, target: Any, name: str) -> None:
        if not callable(target) or (isinstance(target, type) and "__call__" not in dir(target)):
            raise TypeError(f"{name} needs a function, or a class with __call__, and {target!r} is neither")
        if isinstance(target, type) and hasattr(target, "teardown"):
            raise TypeError(f"mrapp does not call {target.__name__}.teardown; end_task runs after each task")
        self.target = target

    def load(self) -> Loaded:
        _threads.limit_in_this_thread()
        if not isinstance(self.target, type):
            return Loaded(self.target)
        if self.target not in instances:
            instance = self.target()
            getattr(instance, "setup", _nothing)()
            instances[self.target] = instance
        return Loaded(instances[self.target])
