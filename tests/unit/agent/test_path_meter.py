import pytest

from zonewatch.agent.path_meter import NUMBERS, PathMeter


def after(pattern, first=1):
    """A beat each: `.` arrives, `x` is lost, and `r` is lost while a quick probe gets through."""
    meter = PathMeter(0.5)
    for beat, fate in enumerate(pattern):
        if fate != "x":
            for _ in range(1 if fate == "." else 3):
                meter.receive((first + beat) % NUMBERS, fate == ".", beat / 2)
    return meter, beat / 2


@pytest.mark.parametrize("first", [1, NUMBERS - 3])
def test_a_gap_in_the_numbers_is_loss_and_quick_probes_add_nothing(first):
    meter, now = after("..x.r.xx.r", first)
    assert (meter.quality(now).probes, meter.quality(now).lost) == (10, 0b0010101101)


def test_a_cut_is_not_loss_and_an_old_window_is_not_reported():
    meter, now = after("..r." + "x" * 12 + "..")
    assert (meter.quality(now).probes, meter.quality(now).lost) == (2, 0)
    assert meter.quality(now + 5) is None


def test_what_our_own_queue_dropped_is_not_loss():
    meter, now = after("....")
    meter.skip_gap()
    meter.receive(8, True, now + 2)
    assert meter.quality(now + 2).lost == 0


def test_the_usual_loss_is_from_before_the_window():
    meter, now = after("." * 49 + "r" + "." * 50 + "r." * 16)
    assert meter.quality(now).usual_loss == pytest.approx(0.01)


def test_the_round_trip_ignores_spikes_and_a_slow_hour_does_not_become_usual():
    meter, now = after("..")
    for trip in [0.002, 0.9, 0.002, -3600, 0.3, 0.002, 0.002, 0.5, 0.002, 0.002]:
        meter.time_round_trip(trip, 0)
    assert (meter.quality(now).round_trip, meter.quality(now).usual_round_trip) == (0.002, 0.002)
    for _ in range(7200):
        meter.time_round_trip(0.102, 0)
    assert meter.quality(now).round_trip == 0.102
    assert meter.quality(now).usual_round_trip < 0.015
