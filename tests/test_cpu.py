import os

import pytest

from homeact import cpu


@pytest.mark.parametrize(
    ("files", "expected_count"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "5000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 16),
        ({"slice/cpu.max": "200000 100000\n", "slice/job/cpu.max": "400000 100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_cpu_count_respects_cgroup_quota(tmp_path, monkeypatch, files, expected_count):
    for name, text in {"membership": "0::/slice/job\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cpu, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cpu, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert cpu.get_cpu_count() == expected_count
    monkeypatch.setattr(os, "environ", {"GOMP_SPINCOUNT": "7"})
    cpu.configure_thread_pools()
    assert int(os.environ.get("OMP_NUM_THREADS", 16)) == expected_count
    assert os.environ["GOMP_SPINCOUNT"] == "7"
