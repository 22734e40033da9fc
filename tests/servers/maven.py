"""Jars from Maven, fetched once."""

import hashlib
import shutil
import subprocess

from tests.servers.programs import CACHE, cache_lock, program, unavailable

_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def jars(name, pom):
    """The folder that holds the dependencies of this POM."""
    folder = CACHE / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    with cache_lock(name):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            command = [program("mvn"), "-B", "-q", "-f", pom, _GOAL, f"-DoutputDirectory={folder}"]
            fetch = subprocess.run(command, capture_output=True, text=True)
            if fetch.returncode:
                unavailable(name, f"Maven failed: {fetch.stdout[-800:]}")
            (folder / ".complete").touch()
    return folder
