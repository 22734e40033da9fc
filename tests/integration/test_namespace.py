"""The namespace that keeps the browser and the lab off the machine's network."""

import contextlib
import os
import subprocess

from tests.servers.children import spawn
from tests.servers.namespace import OWN, only_loopback
from tests.servers.programs import program, unavailable


def namespace_of_a_child():
    child = spawn(["readlink", OWN], stdout=subprocess.PIPE, text=True)
    return child.communicate()[0].strip()


def test_it_has_only_loopback_and_children_follow_in_and_out():
    machine = os.readlink(OWN)
    assert namespace_of_a_child() == machine
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(only_loopback())
        except PermissionError:
            unavailable("A network namespace", "run as root")
        links = subprocess.check_output([program("ip"), "-brief", "link", "show", "up"], text=True)
        assert [line.split()[0] for line in links.splitlines()] == ["lo"]
        assert namespace_of_a_child() == os.readlink(OWN) != machine
    assert namespace_of_a_child() == os.readlink(OWN) == machine
