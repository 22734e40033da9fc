"""Child processes that end with the test process, however that ends."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.servers.programs import program

# The kernel sends the signal when the parent *thread* ends, so one lasting thread starts them all.
_parent = ThreadPoolExecutor(1, thread_name_prefix="parent")


def spawn(command, log_file=None, **options):
    """`subprocess.Popen`, with both outputs appended to `log_file` if there is one."""
    tied = [program("setpriv"), "--pdeathsig", "KILL", *map(str, command)]
    if log_file is None:
        return _parent.submit(subprocess.Popen, tied, **options).result()
    with open(log_file, "ab") as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
        return _parent.submit(subprocess.Popen, tied, **options).result()
