from types import SimpleNamespace

import msgspec
import pytest

from zonewatch.cli.doctor.shift import checks
from zonewatch.config.settings import Settings
from zonewatch.kube.objects.services import TOPOLOGY_MODE

ON = {"enabled": True}
SETTINGS = Settings.model_validate({"agents": ON, "actions": {"shift": ON, "dry-run": True}})


@pytest.mark.parametrize(
    ("version", "mode", "ok"),
    [("v1.30.3", "Disabled", False), ("v1.30.3", "zonewatch", True), ("v1.31.0", "", True)],
)
async def test_doctor_knows_where_hints_are_ignored(version, mode, ok):
    metadata = {"name": "web", "annotations": {TOPOLOGY_MODE: mode}}

    async def items(_, kind):
        return [msgspec.convert({"metadata": metadata, "spec": {"selector": {"a": "b"}}}, kind)]

    async def find(_):
        return {"items": []}

    [check] = await checks(SETTINGS, SimpleNamespace(items=items, find=find), version)
    assert check.ok is ok
