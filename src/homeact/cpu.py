"""The CPU count that sizes thread pools, and the defaults of native libraries' pools."""

import math
import os
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
SHORT_SPIN_ENVIRONMENT = {
    "GOMP_SPINCOUNT": "1000",
    "KMP_BLOCKTIME": "1",  # milliseconds
    "OPENBLAS_THREAD_TIMEOUT": "18",  # log2 of CPU cycles
}


def get_cpu_count() -> int:
    """Return the number of logical CPUs that the affinity mask and the cgroup quota allow."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([count or 1, *_read_cpu_quotas()])


def configure_thread_pools() -> None:
    """Limit OpenMP and BLAS to the CPU quota, and shorten their busy-waiting.

    On shared cores, a spinning thread takes the time of the thread that it waits for. The libraries
    read these variables on import. Values that are already set are kept.
    """
    for name, value in SHORT_SPIN_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if _read_cpu_quotas():
        os.environ.setdefault("OMP_NUM_THREADS", str(get_cpu_count()))


def _read_cpu_quotas() -> list[int]:
    """Return the quota in CPUs, rounded up, of this process's cgroup and of its ancestors."""
    group = Path()
    with suppress(OSError):
        for line in CGROUP_MEMBERSHIP.read_text(encoding="utf-8").splitlines():
            group = Path(line.removeprefix("0::/")) if line.startswith("0::/") else group
    version_2_files = [[directory / "cpu.max"] for directory in (group, *group.parents)]
    version_1_files = [Path("cpu/cpu.cfs_quota_us"), Path("cpu/cpu.cfs_period_us")]
    quotas = []
    for paths in (*version_2_files, version_1_files):
        with suppress(OSError, ValueError):  # An unlimited quota is `max` or -1.
            text = " ".join((CGROUP_ROOT / path).read_text(encoding="utf-8") for path in paths)
            quota, period = map(int, text.split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return quotas
