"""Keeps numerical libraries from starting a thread for each core in every rank."""

from __future__ import annotations

import os
import sys
# The thread that first imports this is taken for the main one, and Python would wait for it at exit.
# So it must not be left to a task.
from threading import get_ident
from typing import MutableMapping

from . import _core


def set_limits(environment: MutableMapping[str, str]) -> None:
    """A library that is loaded later reads these. What the user has set stays."""
    # OpenBLAS, MKL, BLIS and Arrow all read the first.
    threads = environment.setdefault("OMP_NUM_THREADS", environment.get("SLURM_CPUS_PER_TASK", "1"))
    for name in "POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "NUMEXPR_NUM_THREADS", "ARROW_IO_THREADS":
        environment.setdefault(name, threads.split(",")[0])


def limit_in_this_thread() -> None:
    """For libraries that were imported before mrapp. OpenMP keeps a limit for each thread."""
    global _limited_thread
    if not _came_late or _limited_thread == get_ident():
        return
    import threadpoolctl
    threads = int(os.environ["OMP_NUM_THREADS"])
    libraries = threadpoolctl.ThreadpoolController()
    libraries.limit(limits=threads)
    if threads == 1:
        import ctypes
        for library in libraries.select(internal_api="openblas").info():  # it has started them already
            getattr(ctypes.CDLL(library["filepath"]), "blas_thread_shutdown_", int)()
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].set_cpu_count(threads)
    _limited_thread = get_ident()


_came_late = False
_limited_thread = 0
if _core.is_one_of_several_ranks():
    _came_late = (any(name in sys.modules for name in ("numpy", "pyarrow", "torch"))
                  and not any(f"{name}_NUM_THREADS" in os.environ for name in ("OMP", "OPENBLAS", "MKL")))
    set_limits(os.environ)
    limit_in_this_thread()
