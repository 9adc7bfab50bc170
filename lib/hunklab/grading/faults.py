"""Signs that the machine may have failed a command, whatever the patch. A patch can cause each too."""

import re
from contextlib import suppress
from pathlib import Path

KILLED = (137, 143)  # bash's exit codes for SIGKILL and SIGTERM
_OUT_OF_SOMETHING = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|Out of memory|Input/output error"
    r"|Resource temporarily unavailable|can't start new thread|Too many open files in system",
    re.I,  # Go and Node write them in lower case
)


def reported(output: str) -> bool:
    return bool(_OUT_OF_SOMETHING.search(output))


def memory_kills() -> int:
    """How many processes the kernel has killed for lack of memory. A test runner may not say so."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.M):
            return int(found[1])
    return 0
