import json

import pytest
from pydantic import ValidationError

from shared.cases.events import Event, Message
from shared.wire.protocol import Batch

LATER = {"kind": "weather", "sky": {"clouds": [1, 2.5]}}


def event(fact):
    return {"id": "a" * 16, "at": "2026-01-05T09:00:00Z", "origin": "reader", "fact": fact}


def test_an_unknown_kind_is_kept_whole():
    kept = Event.model_validate_json(json.dumps(event(LATER)))
    assert json.loads(kept.model_dump_json())["fact"] == LATER
    batch = Batch.model_validate({"facts": [LATER, {"kind": "message", "text": "Hello"}]})
    assert Batch.model_validate_json(batch.model_dump_json()).facts == (kept.fact, Message(text="Hello"))


@pytest.mark.parametrize("fact", [{"kind": "message"}, {"kind": "closed"}, {"kind": "A b"}, {}])
def test_a_known_kind_cannot_pass_as_unknown(fact):
    with pytest.raises(ValidationError):
        Batch.model_validate({"facts": [fact]})
