"""A process's peak resident memory."""

from pathlib import Path


def peak_megabytes(pid):
    """Not `ru_maxrss`, which starts at the size of the parent."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
