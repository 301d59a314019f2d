"""What Linux tells of a thread's waits. Elsewhere the figures are None, or do not move."""

import re
import sys
import threading
from contextlib import suppress
from pathlib import Path


def waited_for_cpu_s(native_id: int) -> float | None:
    """Return how long a thread has been ready to run without a CPU, in all."""
    with suppress(OSError, IndexError, ValueError):
        return int(Path(f"/proc/self/task/{native_id}/schedstat").read_bytes().split()[1]) / 1e9
    return None


class WakeUps:
    """Counts a thread's wake-ups: 200 a second while it waits for the GIL, and none if paused."""

    def __init__(self) -> None:
        self._start: tuple[int, int] | None = None

    def restart(self) -> None:
        """Count this thread's wake-ups from now."""
        if sys.platform == "linux":
            import resource

            usage = resource.getrusage(resource.RUSAGE_THREAD)
            self._start = threading.get_native_id(), usage.ru_nvcsw

    def count(self) -> int:
        """Return the number of wake-ups since `restart`. Any thread may call this."""
        if not self._start:
            return 0
        native_id, earlier = self._start
        with suppress(OSError, IndexError):
            status = Path(f"/proc/self/task/{native_id}/status").read_bytes()
            return int(re.findall(rb"\nvoluntary_ctxt_switches:\s*(\d+)", status)[0]) - earlier
        return 0
