import random

from zonewatch.agent.path_meter import PathMeter
from zonewatch.agent.peer_file import PeerFile, load_peers, save_peers
from zonewatch.agent.peer_state import TRIES, PeerState, Timing
from zonewatch.agent.protocol.joining import Assignment, Peer

TIMING = Timing(interval=0.5, timeout=1.0)
PEER = Peer("b-1", "b", "10.0.0.2")


def heard_state():
    state = PeerState(PEER, 1, PEER.address, leads=True, heard_at=0, meter=PathMeter(0.5))
    state.hear(0, lost_us=False)
    return state


def until_given_up(state):
    while (due := state.retry_at(TIMING)) != float("inf"):
        now = due
        state.step(now, False, TIMING)
    return now


def test_a_peer_is_silent_at_the_timeout():
    state = heard_state()
    assert round(until_given_up(state), 6) == 1.0
    assert state.reachability == "silent"


def test_an_agent_that_was_paused_for_an_hour_probes_before_it_accuses():
    state = heard_state()
    for attempt in range(TRIES):
        assert state.step(3600 + attempt, False, TIMING)
        assert state.reachability == "answers"
    state.doubt()
    state.step(7200, False, TIMING)
    assert state.reachability == "answers"


def test_a_kernels_answer_excuses_silence_only_for_a_while():
    state = heard_state()
    state.knock_answered_at = 0.7
    until_given_up(state)
    assert state.reachability == "mute"
    state.step(10, True, TIMING)
    assert state.reachability == "silent"


def test_a_peer_has_vanished_only_if_knocks_on_it_worked_before():
    filtered, open_to_knocks = heard_state(), heard_state()
    assert open_to_knocks.wants_trial_knock(0)
    open_to_knocks.hear_refusal(0)
    assert not open_to_knocks.wants_trial_knock(30)
    for state in (filtered, open_to_knocks):
        until_given_up(state)
        assert state.reachability == "silent"
    assert (filtered.has_vanished, open_to_knocks.has_vanished) == (False, True)


def test_five_percent_of_loss_never_silences_a_peer():
    chance, state, beat_at, losses = random.Random(1), heard_state(), 0.5, 0
    while beat_at < 3 * 3600:
        now = min(beat_at, state.retry_at(TIMING))
        beat = now == beat_at
        beat_at += TIMING.interval * beat
        if state.step(now, beat, TIMING):
            assert state.reachability == "answers"
            if chance.random() < 0.95**2:
                state.hear(now, lost_us=False)
            else:
                losses += 1
    assert losses > 1000


def test_peers_are_recalled_only_from_a_sound_file_of_this_node(tmp_path):
    stored = PeerFile(node="a-1", assignment=Assignment("a", (PEER,), ("10.0.0.9",)))
    save_peers(tmp_path, stored)
    assert load_peers(tmp_path, "a-1") == stored
    assert load_peers(tmp_path, "a-clone") == PeerFile(node="a-clone")
    (tmp_path / "peers.json").write_bytes(b'{"node": "a-1", "assi\xff')
    assert load_peers(tmp_path, "a-1") == PeerFile(node="a-1")
