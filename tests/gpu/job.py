"""Runs one command with the options on stdin, and prints its time and memory as JSON.

On a CPU the command is given only the memory that it estimates, to see whether that is enough.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

import peft  # noqa: F401  # it loads on first use, and is no part of a model's memory
import psutil
import torch

import rlaudit
from rlaudit.lm.load.memory_limits import MEMORY_VARIABLE, NotEnoughMemory


def peak_resident():
    """Linux's `getrusage` would count the peak of the process that started this one."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1_024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def on_cpu(command, options):
    process, machine, available = psutil.Process(), psutil.virtual_memory(), 0
    psutil.virtual_memory = lambda: machine._replace(
        available=max(0, available - (process.memory_info().rss - before))
    )
    while True:
        os.environ[MEMORY_VARIABLE] = str(available / 1e9)
        start, before = time.perf_counter(), process.memory_info().rss
        try:
            command(**options)
        except NotEnoughMemory as refusal:
            available = refusal.need + 1
            continue
        peak = peak_resident() - before
        return {"seconds": time.perf_counter() - start, "peak": peak, "estimate": available}


def on_gpu(command, options):
    os.environ[MEMORY_VARIABLE] = "0"
    try:
        command(**options)
    except NotEnoughMemory as refusal:
        estimate = refusal.need
    del os.environ[MEMORY_VARIABLE]
    start = time.perf_counter()
    try:
        command(**options)
    except NotEnoughMemory as refusal:
        return {"refused": str(refusal)}
    peak = sum(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
    return {"seconds": time.perf_counter() - start, "peak": peak, "estimate": estimate}


if __name__ == "__main__":
    options = json.load(sys.stdin)
    measure = on_cpu if options["device"] == "cpu" else on_gpu
    print(json.dumps(measure(getattr(rlaudit, sys.argv[1]), options)))
