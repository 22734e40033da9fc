import asyncio
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from zonewatch.agent.protocol.calls import CallRequest, NoAnswer, answer, call
from zonewatch.agent.protocol.keys import Keyring, sign
from zonewatch.agent.protocol.packets import (
    LARGEST,
    Dropped,
    Kind,
    Metering,
    Packet,
    Probe,
    Receipt,
    Statement,
    unseal,
)
from zonewatch.config.errors import InputError
from zonewatch.detectors.mesh.peers import MOST_PEERS
from zonewatch.detectors.mesh.report import PathQuality

OLD, NEW = "the former key, long enough", "its successor, long enough"
PACKET = Packet(Kind.REPORT, 1, 2, 3, 4, Statement([(5, "silent"), (6, "answers")]).pack())


def keyring(path, text, encoding="utf-8"):
    path.write_text(text, encoding)
    return Keyring(path, overlap=100)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return keyring(tmp_path_factory.mktemp("keys") / "key", OLD)


def accepts(receiver, sender):
    return receiver.key_of(b"text", sign(sender.signing, b"text")) is not None


def test_version_one_stays_readable(keys):
    head = "7a7701040000000000000001000000000000000200000000000000030000000000000004"
    content = bytes.fromhex(head + "0002" + "00" * 16 + "000000000000000502000000000000000600")
    assert unseal(content + sign(keys.signing, content), keys)[0] == PACKET


def test_a_later_version_may_add_reachabilities_and_fields(keys):
    body = PACKET.body[:-1] + b"\x63" + b"more"
    packet, _ = unseal(replace(PACKET, body=body).seal(keys.signing, version=2), keys)
    assert Statement.unpack(packet.body).peers == [(5, "silent")]


def test_measurements_come_after_all_that_the_first_release_reads():
    path = PathQuality(32, 0b101, 0.001, 0.1, 0.002, True)
    plain = Statement([(5, "silent"), (6, "answers")], [0] * 4)
    measured = replace(plain, vanished={5}, paths={6: path})
    assert Statement.unpack(measured.pack()) == measured
    assert measured.pack().startswith(b"\x04" + plain.pack()[1:])
    probe = Probe(1, 2, True, Metering(3, True, 4))
    assert Probe.unpack(probe.pack()) == probe
    assert probe.pack().startswith(Probe(1, 2).pack()[:-1] + b"\x07")


def test_any_changed_or_missing_byte_is_noticed(keys):
    data = PACKET.seal(keys.signing)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(Dropped):
                unseal(damaged, keys)


@settings(max_examples=500)
@given(st.binary(max_size=2 * LARGEST), st.sampled_from([b"", b"zw"]))
def test_noise_is_dropped(keys, noise, start):
    with pytest.raises(Dropped):
        unseal(start + noise, keys)


@settings(max_examples=500)
@given(st.binary(max_size=400), st.sampled_from([Probe, Statement, Receipt]))
def test_any_body_is_read_as_it_would_be_written_or_dropped(body, kind):
    with contextlib.suppress(Dropped):
        read = kind.unpack(body)
        assert kind.unpack(read.pack()) == read


def test_the_largest_report_fits_a_packet_and_can_be_relayed(keys):
    def sealed(peers, measured):
        paths = dict.fromkeys(range(measured), PathQuality(32, 1, 1, 99, 99))
        statement = Statement([(n, "silent") for n in range(peers)], vanished=[0], paths=paths)
        return replace(PACKET, body=statement.pack()).seal(keys.signing)

    assert len(sealed(MOST_PEERS, MOST_PEERS)) <= LARGEST
    for report in (sealed(MOST_PEERS, 0), sealed(MOST_PEERS // 2, MOST_PEERS // 2)):
        assert len(replace(PACKET, body=bytes(8) + report).seal(keys.signing)) <= LARGEST


def test_nodes_that_get_a_new_key_at_different_times_always_understand_each_other(tmp_path):
    early, late = keyring(tmp_path / "early", OLD), keyring(tmp_path / "late", OLD)
    for now in range(0, 400, 2):
        (tmp_path / "early").write_text(NEW)
        (tmp_path / "late").write_text(NEW if now >= 90 else OLD)
        early.refresh(now)
        late.refresh(now)
        assert accepts(early, late)
        assert accepts(late, early)
    assert accepts(keyring(tmp_path / "fresh", NEW), late)
    assert not accepts(late, keyring(tmp_path / "stale", OLD))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_reads_the_same_however_it_was_saved(tmp_path, keys, encoding):
    assert accepts(keyring(tmp_path / "key", f"{NEW}\r\n\r\n {OLD} \r\n", encoding), keys)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "1 to 4"), ("hunter2", "16 characters"), ("x" * 10**5, "KiB")]
)
def test_a_bad_key_file_is_named_and_not_quoted(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as refused:
        keyring(tmp_path / "key", text)
    assert "hunter2" not in str(refused.value).replace(str(tmp_path), "")


async def test_a_call_needs_the_key_and_cannot_be_replayed(keys, tmp_path):
    outcomes, overheard = asyncio.Queue(), bytearray()

    class Overheard:
        def __init__(self, reader):
            self._reader = reader

        async def readexactly(self, size):
            data = await self._reader.readexactly(size)
            overheard.extend(data)
            return data

    async def respond(question):
        return question.node.encode() + question.body

    async def serve(reader, writer):
        try:
            await answer(Overheard(reader), writer, keys, respond)
            outcomes.put_nowait("answered")
        except Dropped as dropped:
            outcomes.put_nowait(dropped.why)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        where = server.sockets[0].getsockname()
        assert await call(*where, keys, CallRequest("kind", "node", b"!"), 90) == b"node!"
        assert await outcomes.get() == "answered"

        _, writer = await asyncio.open_connection(*where)
        writer.write(bytes(overheard))
        assert await outcomes.get() == "forged"
        writer.close()

        with pytest.raises(NoAnswer):
            await call(*where, keyring(tmp_path / "key", NEW), CallRequest("kind", "node", b""), 90)
        assert await outcomes.get() == "forged"
