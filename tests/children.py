"""Forked processes, in which a test may set limits, send signals and be killed."""

import multiprocessing
import os
import sys
import traceback
import warnings
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork and limits")


def start(task):
    child = multiprocessing.get_context("fork").Process(target=task, daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    return child


def capped(task, seconds=10, megabytes=2000):
    """What `task` returns in a child that has only so much processor time and further memory."""
    import resource

    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run():
        os.environ["RAYON_NUM_THREADS"] = "1"
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (memory("VmData") + (megabytes << 20),) * 2)
        try:
            sender.send((task(), None))
        except BaseException:
            sender.send((None, traceback.format_exc()))

    child = start(run)
    sender.close()
    try:
        result, failure = receiver.recv()
    except EOFError:
        child.join()
        result, failure = None, f"the child ended with {child.exitcode}: -9 is time, -6 an abort"
    child.join()
    assert failure is None, failure
    return result


def memory(field):
    """A figure of this process, in bytes."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])
