"""The limits on a sandbox."""

from dataclasses import dataclass

from hunklab import cache

MIB = 1 << 20
THREADS = 4096  # holds between two looks at the limits


@dataclass(frozen=True)
class Limits:
    wall_s: float = 1800
    cpu_s: float = float("inf")
    memory_mb: int = 8192  # of all processes and all files written, together
    output_mb: int = 32
    processes: int = 256


DEFAULT_LIMITS = Limits()


def chosen_limits(wall_s: float, cpu_s: float = float("inf")) -> Limits:
    """These limits, unless the user has set others."""
    timeout = cache.setting("HUNKLAB_GRADE_TIMEOUT_S")
    memory = int(cache.setting("HUNKLAB_GRADE_MEMORY_MB") or Limits.memory_mb)
    return Limits(timeout, memory_mb=memory) if timeout else Limits(wall_s, cpu_s, memory)
