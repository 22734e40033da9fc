"""What others may have written is unreadable at worst, and never raises past its reader."""

import pytest

from zonewatch.agent.gate.view_cache import ViewCache
from zonewatch.agent.peer_file import PeerFile, load_peers
from zonewatch.daemon.agents.summary import NOTE, summary_in
from zonewatch.kube.client.errors import refusal

pytestmark = pytest.mark.parametrize(
    "content",
    [b'{"more": ' + b"[" * 100_000, b'{"message": "\xff', b""],
    ids=["nested", "not UTF-8", "empty"],
)


def test_an_error_from_the_api_keeps_its_status(content):
    error = refusal("list nodes", 502, {}, content)
    assert error.status == 502 and "cannot list nodes: HTTP 502" in str(error)


def test_another_replicas_note_counts_as_none(content):
    assert summary_in({NOTE: content.decode(errors="replace")}) is None


def test_an_agent_starts_without_its_files(content, tmp_path, caplog):
    for name in ("peers.json", "gate.json"):
        (tmp_path / name).write_bytes(content)
    assert load_peers(tmp_path, "a-1") == PeerFile(node="a-1")
    assert ViewCache(tmp_path).update.views == ()
    assert "peers.json" in caplog.text and "gate.json" in caplog.text
