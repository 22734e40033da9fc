import json
import subprocess

import pytest

from tests.servers.daemon import zonewatch
from tests.servers.programs import program

SCALARS = """
    y Y n N yes No on OFF true False yEs ~ null nul 0 7 -7 +7 010 089 0o17 0O17 0x1F 0X1f 0b11 0b12
    1_000 1.5 .5 5. -.5 1e3 1E-3 1.5e+3 97046010e173 12345e678901 1e 1.2.3 10.0.0.1 . -_ 0x 12:30
    22:22 1:30.5 2026-01-02 2026-01-02T03:04:05Z = 9223372036854775808 500m 1Gi
    0x52908400098527886E0F7030069857D2E4169EE7
"""


def as_kubectl_reads(manifest):
    command = [program("kubectl"), "label", "--local", "-f", "-", "-o", "json", "read=once"]
    done = subprocess.run(command, input=manifest, capture_output=True, text=True, check=True)
    return {key: (isinstance(v, bool), v) for key, v in json.loads(done.stdout)["spec"].items()}


@pytest.mark.parametrize("output", ["yaml", "json"])
@pytest.mark.parametrize("quote", ["", '"'], ids=["bare", "quoted"])
def test_inject_changes_no_value_that_kubectl_reads(quote, output):
    values = "".join(f'  "is {text}": {quote}{text}{quote}\n' for text in SCALARS.split())
    manifest = f"apiVersion: example.com/v1\nkind: Values\nmetadata: {{name: a}}\nspec:\n{values}"
    printed = zonewatch("inject", "-f", "-", "--image", "image", "-o", output, input=manifest)
    assert as_kubectl_reads(printed.stdout) == as_kubectl_reads(manifest)
