"""What the system tests share. The fixtures that hand these out are in conftest.py."""

from .common import (
    AS_USER,
    BUILT,
    KERNEL,
    PROGRAM,
    ROOT,
    TARGETS,
    needs,
    needs_perf,
    needs_root,
    wait_for,
    wait_until_sampling,
)
from .programs import Program, Target
from .runner import Report, Tprof
from .screen import Screen

__all__ = [
    "AS_USER",
    "BUILT",
    "KERNEL",
    "PROGRAM",
    "ROOT",
    "TARGETS",
    "Program",
    "Report",
    "Screen",
    "Target",
    "Tprof",
    "needs",
    "needs_perf",
    "needs_root",
    "wait_for",
    "wait_until_sampling",
]
