"""Run by `make test-gpu`. Without CUDA, the same checks run on the CPU at a small size."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

_RECORDS = pytest.StashKey[list]()


@pytest.fixture(scope="session")
def on_gpu():
    import torch

    return torch.cuda.is_available()


@pytest.fixture(scope="session")
def records(pytestconfig):
    return pytestconfig.stash.setdefault(_RECORDS, [])


@pytest.fixture(scope="session")
def job():
    """Runs a command in a process of its own, as Accelerate chooses its device once in each."""

    def run(command, *, timeout=None, **options):
        process = subprocess.run(
            [sys.executable, Path(__file__).with_name("job.py"), command],
            input=json.dumps(options, default=str),
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout.splitlines()[-1])

    return run


def pytest_terminal_summary(terminalreporter, config):
    if (records := config.stash.get(_RECORDS, None)) is None:
        return
    import torch

    if torch.cuda.is_available():
        names = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
        heading = f"On {', '.join(names)}, with a random model of Qwen2.5-7B's shape."
    else:
        heading = "NO GPU WAS USED. The CPU stood in, with a small model: CUDA is still untested."
    lines = [heading, "", "| Command | Seconds | Peak, GB | Estimate, GB |", "|---|---|---|---|"]
    for record in records:
        figures = record.get("refused") or (
            f"{record['seconds']:.0f} | {record['peak'] / 1e9:.2f} | {record['estimate'] / 1e9:.2f}"
        )
        lines.append(f"| {record['name']} | {figures} |")
    (report := config.rootpath / "demo-out" / "gpu.md").parent.mkdir(exist_ok=True)
    report.write_text("\n".join(lines) + "\n")
    terminalreporter.write("\n" + "\n".join(lines) + f"\n\nAlso in {report}\n")
