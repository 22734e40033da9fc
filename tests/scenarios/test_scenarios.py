import pytest

from tests.scenarios.script import FILES, play


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_scenario_reads_as_written_whatever_the_phases_of_the_renewals(path):
    script = path.read_text()
    for seed in range(3):
        assert play(script, seed) == script, f"seed {seed}"
