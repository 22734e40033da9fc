"""Follows the memory of processes, to tell a leak from a warm-up."""

import contextlib
import statistics
import threading
import time

import psutil


class MemoryWatch:
    def __init__(self, processes):
        self._processes = processes
        self._samples = {name: [] for name in processes}
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()

    def _sample(self):
        while not self._ended.wait(2):
            for name, process in self._processes.items():
                with contextlib.suppress(psutil.NoSuchProcess):
                    self._samples[name].append((time.time(), process.memory_info().rss / 1e6))

    def trends(self):
        """Each one's last size, and its growth along the slope of the last two thirds, in MB.

        A process that did not last counts as growing without bound.
        """
        trends = {}
        for name, samples in self._samples.items():
            if not self._processes[name].is_running():
                trends[name] = 0, float("inf")
                continue
            times, sizes = zip(*samples[len(samples) // 3 :], strict=True)
            slope = statistics.linear_regression(times, sizes).slope
            trends[name] = sizes[-1], slope * (times[-1] - times[0])
        return trends
