"""A scripted spoke that gets things wrong on cue."""

import pytest
from fastapi import WebSocket
from websockets.exceptions import ConnectionClosed, InvalidStatus

from shared.cases import events
from shared.files import ImageFile, describe
from shared.imaging import codestream
from shared.imaging.pictures import Stage
from shared.imaging.views import STANDARD_VIEWS
from shared.record import new_id
from shared.wire import protocol
from shared.wire.protocol import Batch, Chunk, Layer, Offer, Part, Refused, Stored
from telemammo.phantom import make_view
from tests.support.rig import wait_for
from tests.support.websocket import Socket

FILM = make_view(STANDARD_VIEWS[0], 1.0).mammogram
IMAGE = describe.describe(ImageFile("film", FILM))
LAYERS = codestream.encode(FILM.pixels, 12, [1000, 3000])
CASE = "c" * 16
OPENED = events.Opened(details={"patient": {"id": "1"}, "exam_date": "2026-01-05"})


class Parrot:
    def __init__(self, clinic, version=protocol.SUBPROTOCOL):
        self.clinic = clinic
        enrolment = clinic.enrolment()
        self.socket = Socket(
            enrolment.hub.url.replace("https", "wss") + protocol.PATH,
            ssl=enrolment.hub.context(),
            subprotocols=[version],
            additional_headers={"Authorization": f"Bearer {enrolment.credential}"},
        )
        self.welcome = self.hear(protocol.Welcome)

    def hear(self, kind):
        while not isinstance(frame := protocol.read_from_hub(self.socket.recv(60)), kind):
            pass
        return frame

    def say(self, *frames):
        for frame in frames:
            self.socket.send(protocol.write(frame))

    def deliver(self, body, layer=None, **lies):
        part = Part(
            **{"id": new_id(), "case": CASE, "size": len(body), "sha256": protocol.sha256(body)} | lies,
            layer=layer,
        )
        self.say(Offer(part=part), Chunk(body))
        return self.hear(Stored | Refused)

    def tell(self, *told, **lies):
        return self.deliver(protocol.pack(Batch(facts=told)), **lies)


def layer(index, **fields):
    return Layer(picture=IMAGE.id, index=index, stage=Stage.FIRST_LOOK, **fields)


@pytest.fixture
def parrot(rig):
    parrot = Parrot(rig.clinic(sending=False))
    assert isinstance(parrot.tell(OPENED, events.ImageAdded(image=IMAGE)), Stored)
    with parrot.socket:
        yield parrot


def test_a_part_sent_twice_counts_once(rig, parrot):
    answers = [parrot.tell(events.Message(text="Hello"), id="a" * 16) for _ in range(2)]
    assert answers[0] == answers[1]
    assert len(rig.hub.cases.events(CASE, "message")) == 1


def test_a_part_that_does_not_match_its_hash_is_not_confirmed(rig, parrot):
    with pytest.raises(ConnectionClosed, match="hash"):
        parrot.deliver(LAYERS[0], layer(0), sha256="0" * 64)
    assert rig.case(CASE).received == {}


def test_half_a_part_is_kept_for_the_next_connection(rig, parrot):
    part = Part(
        id=new_id(), case=CASE, size=len(LAYERS[0]), sha256=protocol.sha256(LAYERS[0]), layer=layer(0)
    )
    parrot.say(Offer(part=part), Chunk(LAYERS[0][:400]))
    parrot.socket.close()
    wait_for(lambda: rig.hub.archive.offsets(parrot.clinic.enrolment().site))
    again = Parrot(parrot.clinic)
    with again.socket:
        assert again.welcome.offsets == {part.id: 400}
        again.say(Offer(part=part, offset=400), Chunk(LAYERS[0][400:]))
        assert again.hear(Stored).sha256 == part.sha256


@pytest.mark.parametrize(
    ("body", "about", "reason"),
    [
        (b"not a picture" * 20, layer(0), "damaged"),
        (LAYERS[0][:8] + (2**30).to_bytes(4) * 2 + LAYERS[0][16:], layer(0), "is not 140 x 230"),
        (LAYERS[0][:-600] + b"\xff" * 600, layer(0, lossless=True), "damaged|differs"),
        (LAYERS[0], layer(0, lossless=True), "differs from the original"),
        (LAYERS[1], layer(1), "earlier layer"),
        (b"not facts", None, "malformed"),
    ],
    ids=["noise", "huge", "garbled", "not lossless", "out of order", "not facts"],
)
def test_a_bad_part_is_refused_and_the_link_goes_on(rig, parrot, body, about, reason):
    refusal = parrot.deliver(body, about)
    assert any(words in refusal.reason for words in reason.split("|"))
    assert isinstance(parrot.deliver(LAYERS[0], layer(0)), Stored)
    assert rig.case(CASE).transfer is Stage.FIRST_LOOK


def test_a_batch_is_taken_whole_or_not_at_all(rig, parrot):
    assert isinstance(parrot.tell(events.Finished(), events.Withdrawn(picture="f" * 16)), Refused)
    assert not rig.case(CASE).finished


def test_another_site_cannot_touch_the_case(rig, parrot):
    other = Parrot(rig.clinic("Other", sending=False))
    with other.socket:
        answers = [other.tell(events.Withdrawn()), other.tell(OPENED), other.deliver(LAYERS[0], layer(0))]
    assert all(isinstance(answer, Refused) for answer in answers)
    assert rig.case(CASE).summary().site == "Ridge Clinic"


def test_another_version_is_told_what_to_do(rig):
    with pytest.raises(InvalidStatus) as refusal:
        Parrot(rig.clinic(sending=False), "telemammo.1")
    assert b"Install the hub's version" in refusal.value.response.body


def test_a_fault_in_the_program_is_not_taken_for_a_dropped_line(parrot, monkeypatch, caplog):
    monkeypatch.setattr(WebSocket, "receive", lambda socket: socket.misspelt)
    with pytest.raises(ConnectionClosed, match="unforeseen"):
        parrot.say(protocol.SpokeStatus())
        parrot.hear(Stored)
    assert "AttributeError" in caplog.text


def test_a_layer_of_another_encoding_does_not_join_a_picture(parrot):
    assert isinstance(parrot.deliver(LAYERS[0], layer(0)), Stored)
    assert parrot.deliver(LAYERS[1], layer(1, follows="0" * 10)).cause is protocol.Cause.OTHER_STREAM
