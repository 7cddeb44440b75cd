"""Run the command in a process of its own, and measure it."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Run(NamedTuple):
    """Wall and CPU seconds, and the peak MB of the command's process and of its largest worker."""

    seconds: float
    cpu_seconds: float
    own_mb: float
    worker_mb: float


def command(*arguments, **environment) -> Run:
    """Run `napari-usseg` from start to exit. It must succeed."""
    line = [sys.executable, "-m", "napari_usseg.batch", *map(str, arguments)]
    start, cpu, peaks, ended = time.perf_counter(), _children_cpu(), {}, threading.Event()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = subprocess.Popen(line, env=os.environ | environment, text=True, **pipes)

    def watch():
        while not ended.wait(0.2):
            with suppress(psutil.Error):
                own = psutil.Process(process.pid)
                for each in (own, *own.children()):
                    peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    errors = process.communicate()[1]
    seconds = time.perf_counter() - start
    ended.set()
    if process.returncode:
        raise SystemExit(f"{' '.join(line)} ended with status {process.returncode}.\n{errors}")
    own = peaks.pop(process.pid, 0)
    return Run(seconds, _children_cpu() - cpu, own, max(peaks.values(), default=0))


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
