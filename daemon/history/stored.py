"""Where incidents are stored: one `ZoneIncident` each, or one file each in the state directory."""

import hashlib
import logging
import re
from pathlib import Path

import msgspec

from zonewatch.common.decoding import UNREADABLE
from zonewatch.kube.objects.meta import ApiStruct, Meta
from zonewatch.kube.objects.paths import API_VERSION
from zonewatch.sinks.incidents.record import Incident

log = logging.getLogger(__name__)

PATH = f"/apis/{API_VERSION}/zoneincidents"
FOLDER = "incidents"
VERSION = 1


class ZoneIncident(ApiStruct):
    metadata: Meta
    spec: Incident


def name_of(id: str) -> str:
    if re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", id):
        return id
    return hashlib.sha256(id.encode(errors="replace")).hexdigest()[:20]


def read_directory(state_directory: Path) -> list[Incident]:
    found = []
    for file in (state_directory / FOLDER).glob("*.json"):
        try:
            found.append(msgspec.json.decode(file.read_bytes(), type=Incident))
        except (OSError, *UNREADABLE) as error:
            log.warning("skipping the incident in %s: %s", file, error)
    return found
