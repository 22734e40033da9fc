"""Chromium, driven by Playwright, and able to reach loopback only."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.servers.namespace import only_loopback
from tests.servers.programs import program

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium():
    """Start the servers that it is to reach inside this block."""
    executable = program("chromium")
    with contextlib.ExitStack() as stack:
        # Whatever its flags, Chromium probes for a route to the internet.
        with contextlib.suppress(PermissionError, FileNotFoundError):
            stack.enter_context(only_loopback())
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield stack.enter_context(contextlib.closing(browser))
