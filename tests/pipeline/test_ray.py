import fsspec
import psutil
import pytest
from runs import results, step_lines

import rlaudit


def test_ray_gives_the_local_results_even_if_a_worker_is_killed(large, tmp_path, ray_address):
    run, expected = large
    killed = []

    def kill_a_busy_worker(stage, done, total):
        if stage != "Grading" or killed:
            return
        for process in psutil.Process().children(recursive=True):
            if "ray::grade_shard" in " ".join(process.as_dict(["cmdline"])["cmdline"] or ()):
                process.kill()
                killed.append(process.pid)
                return

    rlaudit.logs(run, out=tmp_path, ray=ray_address, on_progress=kill_a_busy_worker)
    assert killed
    assert results(tmp_path) == expected


def test_ray_reads_a_remote_path_and_reports_a_bad_row(tmp_path, ray_address):
    files = fsspec.filesystem("memory")
    files.pipe("/bucket/run/1.jsonl", "".join(step_lines(1)).encode())
    result = rlaudit.logs("memory://bucket/run", out=tmp_path, ray=ray_address)
    assert (result.rollouts, result.rates["right_rejected"].count) == (40, 1)
    files.pipe("/bucket/run/2.jsonl", "".join([*step_lines(2), "[\n"]).encode())
    with pytest.raises(rlaudit.InputError, match=r"2\.jsonl, line 41"):
        rlaudit.logs("memory://bucket/run", out=tmp_path, ray=ray_address)
    files.rm("/bucket", recursive=True)
