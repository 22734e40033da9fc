"""Child processes that end with the test process, however that ends."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.servers.namespace import OWN
from tests.servers.programs import program

# The kernel sends the signal when the parent *thread* ends, so one lasting thread starts them all.
_parent = ThreadPoolExecutor(1, thread_name_prefix="parent")


def spawn(command, log_file=None, **options):
    """`subprocess.Popen` in the caller's network, with both outputs appended to any `log_file`."""
    tied = [program("setpriv"), "--pdeathsig", "KILL", *map(str, command)]
    if os.readlink(OWN) != _parent.submit(os.readlink, OWN).result():
        tied = [program("nsenter"), "--net", "--target", str(threading.get_native_id()), *tied]
    if log_file is None:
        return _parent.submit(subprocess.Popen, tied, **options).result()
    with open(log_file, "ab") as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
        return _parent.submit(subprocess.Popen, tied, **options).result()
