"""Runs programs, and fails with what they said."""

import subprocess

from tests.servers.programs import program


class CommandFailed(RuntimeError):
    pass


def run(name, *arguments, stdin=None, check=True, timeout=300, **options):
    """The finished process, with its output as text."""
    command = [name if "/" in name else program(name), *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin or "", capture_output=True, text=True, timeout=timeout, **options
    )
    if check and done.returncode:
        said = (done.stdout[-2000:] + done.stderr[-3000:]).strip()
        raise CommandFailed(f"{name} {' '.join(command[1:])[:300]} failed:\n{said}")
    return done
