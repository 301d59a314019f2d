"""Sift large sets of files in other processes, since unzipping and parsing are most of the work.

`multiprocessing` would import the caller's main module again, and its workers outlive a killed
parent. These write to a pipe, which bounds how far they run ahead and ends them when it closes.
"""

import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import count, islice
from typing import IO, Any

from mcp_otel.history.files.layout import HistoryFile

MIN_BYTES = 3 * 2**20
"""Files that are smaller than this in all are read in the time that it takes to start a worker."""
MAX_WORKERS = 3

Work = Callable[[HistoryFile], Iterator[Any]]
"""A function that can be pickled. It yields what it keeps of a file, which is never None."""


class Workers(ExitStack):
    """Starts on the files at once. Ask for the results of each, in the same order."""

    def __init__(self, work: Work, files: Sequence[HistoryFile]) -> None:
        super().__init__()
        self._work = work
        self._pipes: dict[HistoryFile, IO[bytes]] = {}
        workers = min(os.cpu_count() or 1, MAX_WORKERS)
        if workers == 1 or sum(file.size for file in files) < MIN_BYTES:
            return
        shares: list[list[HistoryFile]] = [[] for _ in range(workers)]
        turns: defaultdict[str, Iterator[int]] = defaultdict(count)
        for file in files:  # Signals differ in cost, so each is dealt out by itself.
            shares[next(turns[file.signal]) % workers].append(file)
        with suppress(OSError):  # Files that no worker took are read here.
            started = [(share, self._start()) for share in shares if share]
            for share, process in started:
                assert process.stdin and process.stdout
                with process.stdin:
                    pickle.dump((work, share), process.stdin)
                self._pipes |= dict.fromkeys(share, process.stdout)

    def results(self, file: HistoryFile) -> Iterator[Any]:
        """Yield what the work yields for a file. If its worker has died, the rest is done here."""
        done = 0
        if (pipe := self._pipes.get(file)) and not pipe.closed:
            try:
                while (result := pickle.load(pipe)) is not None:
                    yield result
                    done += 1
                return
            except (EOFError, pickle.UnpicklingError):
                pipe.close()
        yield from islice(self._work(file), done, None)

    def _start(self) -> "subprocess.Popen[bytes]":
        # The worker gets this process's packages, and no start-up hook that could print.
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)  # noqa: PTH100
        process = subprocess.Popen(
            [sys.executable, "-S", "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": paths},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process


def _serve() -> None:
    work, files = pickle.load(sys.stdin.buffer)
    with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        for file in files:
            for result in work(file):
                pickle.dump(result, pipe)
            pickle.dump(None, pipe)
            pipe.flush()


if __name__ == "__main__":
    _serve()
