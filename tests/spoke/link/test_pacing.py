"""The pacer against a model of a line, on a clock of its own."""

import math
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.wire.protocol import ProtocolError
from spoke.link.pacing import FRAMING_BYTES, Pacer
from telemammo.link_emulator import MOBILE, STEADY, LineSpeed

START_S = 10


def simulate(rate_bps, round_trip_s, seconds, cap_bps=None, swing=STEADY):
    """Once under way: the bits a second that got through, and the longest that a frame queued."""
    pacer, acks = Pacer(3 * round_trip_s, cap_bps), deque()
    now = free_at = longest_s = carried = count = 0
    while now < seconds:
        wait_s = pacer.wait_s(now)
        if wait_s < 1e-9:
            size = pacer.chunk_bytes if count else 100
            pacer.sent(size, now)
            longest_s = max(longest_s, free_at - now) if now > START_S else 0
            free_at = swing.after(max(free_at, now), (size + FRAMING_BYTES) * 8 / rate_bps)
            carried += (size + FRAMING_BYTES) * 8 * (START_S < free_at <= seconds)
            acks.append((free_at + round_trip_s, count := count + 1))
        elif acks and acks[0][0] <= now + wait_s:
            now, frames = acks.popleft()
            pacer.acknowledged(frames, now)
        else:
            now += wait_s
    return carried / (seconds - START_S), longest_s


@given(st.floats(math.log(28_800), math.log(20e6)).map(math.exp), st.floats(0.001, 1.0))
def test_any_line_is_filled_and_its_queue_is_not(rate_bps, round_trip_s):
    carried_bps, longest_s = simulate(rate_bps, round_trip_s, 40)
    assert carried_bps > 0.95 * rate_bps
    assert longest_s < 1.0


@pytest.mark.parametrize("line", [MOBILE, LineSpeed.named("9.6k")], ids=["mobile", "9.6k"])
def test_a_poor_line_is_filled_and_holds_a_message_under_four_seconds(line):
    carried_bps, longest_s = simulate(line.up_bps, line.round_trip_s, START_S + 120, swing=line.swing)
    assert carried_bps > 0.9 * line.mean_up_bps
    assert longest_s < 4


def test_a_cap_holds_on_a_fast_line():
    assert simulate(100e6, 0.001, 30, cap_bps=64_000)[0] == pytest.approx(64_000, rel=0.02)


def test_acknowledgements_held_up_at_the_hub_do_not_make_a_modem_look_fast():
    pacer = Pacer(handshake_s=1.3)
    for size in (100, 1400, 1400):
        pacer.sent(size, 0.0)
    for count in (1, 2, 3):
        pacer.acknowledged(count, 2.0 + count / 1000)
    assert pacer.rate < 4200


def test_an_acknowledgement_of_nothing_is_an_error():
    with pytest.raises(ProtocolError):
        Pacer(1.0).acknowledged(1, 0.0)
