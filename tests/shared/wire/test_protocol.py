import contextlib
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.cases import events
from shared.errors import InputError
from shared.wire import protocol
from shared.wire.hub_code import HubCode, hub_url
from shared.wire.protocol import Ack, Batch, Chunk, Offer, Part, ProtocolError

OFFER = Offer(part=Part(id="1" * 16, case="2" * 16, size=5, sha256="3" * 64), offset=2, age_s=1.5)
codes = st.builds(
    HubCode,
    url=st.sampled_from(["https://hub.example.org", "https://127.0.0.1:8443", "https://[::1]:1"]),
    pin=st.binary(min_size=32, max_size=32),
    own_key=st.booleans(),
    secret=st.none() | st.binary(min_size=12, max_size=12).filter(any),
)


@given(st.binary().map(Chunk) | st.just(OFFER))
def test_a_spokes_frames_read_back(frame):
    assert protocol.read_from_spoke(protocol.write(frame)) == frame


@given(st.integers(0, 2**32 - 1).map(Ack))
def test_acknowledgements_read_back(frame):
    assert protocol.read_from_hub(protocol.write(frame)) == frame


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=200))
def test_any_message_survives_packing(text):
    batch = Batch(facts=(events.Message(text=f"<{text}>"),))
    assert protocol.unpack(protocol.pack(batch), Batch).facts[0].text == f"<{text}>"


@given(st.sampled_from([b"", b"J", b"A"]), st.binary(max_size=60), st.booleans())
def test_noise_is_a_protocol_error_and_nothing_worse(kind, noise, deflated):
    data = kind + (zlib.compress(noise, 9, -15) if deflated else noise)
    for read in (protocol.read_from_spoke, protocol.read_from_hub):
        with contextlib.suppress(ProtocolError):
            assert isinstance(read(data), Chunk | Ack)


def test_a_frame_that_inflates_past_the_limit_is_refused():
    padded = OFFER.model_dump_json()[:-1].encode() + b" " * protocol.MAX_FRAME_BYTES + b"}"
    with pytest.raises(ProtocolError):
        protocol.read_from_spoke(b"J" + zlib.compress(padded, 9, -15))


def test_a_clinic_cannot_send_a_decision():
    body = b'{"facts": [{"kind": "decision", "answer": "no_further", "basis": {}, "revision": 0}]}'
    with pytest.raises(ProtocolError):
        protocol.unpack(zlib.compress(body, 9, -15), Batch)


@given(codes)
def test_a_code_survives_being_wrapped_and_retyped(code):
    text = str(code)
    assert HubCode.parse(text) == HubCode.parse(f' "{text[:40].lower()}\r\n {text[40:]}". ') == code
    assert HubCode.parse(f"telemammo spoke enrol {text}") == code


@given(codes, st.integers(3, 90), st.sampled_from("ABCXYZ234"))
def test_a_slip_in_a_code_is_caught(code, position, letter):
    text = str(code)
    with pytest.raises(InputError, match="mistyped"):
        HubCode.parse(text[:position] + (letter if text[position] != letter else "") + text[position + 1 :])


@given(st.text(max_size=120))
def test_other_text_is_no_code(text):
    with pytest.raises(InputError):
        HubCode.parse(text)


@pytest.mark.parametrize(
    "typed", ["hub.example.org:8443", " https://hub.example.org:8443/ ", "HTTPS://hub.example.org:8443"]
)
def test_addresses_as_typed(typed):
    assert hub_url(typed) == "https://hub.example.org:8443"


@pytest.mark.parametrize(
    "typed", ["http://hub", "", "https://hub:port", "https://hub/path", "https://a b", "https://u@hub"]
)
def test_what_is_not_an_address(typed):
    with pytest.raises(InputError, match="not a hub's address"):
        hub_url(typed)
