"""Wall time."""

import time


def seconds_for(*steps):
    began = time.perf_counter()
    for step in steps:
        step()
    return time.perf_counter() - began
