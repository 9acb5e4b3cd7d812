"""What a locked workstation may know, what the webhook is told, and where a case's originals are."""

from hub.centre import OWNER
from shared.cases.events import Message, Presence
from shared.wire.follow_up import PacsHolding, WaitingCounts, Whereabouts
from tests.support.rig import PASSWORD, wait_for
from tests.support.visitors import Visitor


def signed_in(rig):
    rig.reader().sign_out()
    visitor = Visitor(rig)
    with Visitor(rig) as first:
        token = first.post("/api/session", json={"name": "Dr Okafor", "password": PASSWORD}).json()["token"]
    visitor.headers["Authorization"] = f"Bearer {token}"
    return visitor


def test_a_counts_token_reads_counts_alone_and_outlives_the_session(rig):
    clinic = rig.clinic()
    with signed_in(rig) as reader:
        token = reader.post("/api/counts-token").json()["token"]
        reader.delete("/api/session")
    with Visitor(rig, token) as locked:

        def counts():
            return WaitingCounts.model_validate(locked.get("/api/waiting").raise_for_status().json())

        before = counts()
        assert str(before) == "Nobody is waiting"
        case_id = rig.send(clinic, rig.exam(2.0), presence=Presence.WAITING)
        one = counts()
        assert one.waiting == 1 and one.has_news_since(before) and not counts().has_news_since(one)
        clinic.exams.say(case_id, Message(text="Is anyone there?"))
        wait_for(lambda: counts().unread == 1)
        assert counts().has_news_since(one)
        assert rig.hub.accounts.readers_present() == set()
        assert locked.get(f"/api/cases/{case_id}").status_code == 401
        user, expiry, proof = token.split(".")
        for forged in (f"{user}.{int(expiry) + 1}.{proof}", f"00.{expiry}.{proof}", f"zz.{expiry}.", "a.b.c"):
            assert (
                locked.get("/api/waiting", headers={"Authorization": f"Bearer {forged}"}).status_code == 401
            )
        rig.hub.accounts.set_disabled("Dr Okafor", True, OWNER)
        assert locked.get("/api/waiting").status_code == 401


def test_the_webhook_hears_at_once_of_a_patient_with_no_reader(rig_with, webhook):
    rig = rig_with(webhook_url=webhook.url, claim_lapse_s=3600)
    case_id = rig.send(rig.clinic(), rig.exam(2.0), presence=Presence.WAITING)
    (told,) = wait_for(lambda: webhook.accepted)
    assert (told["kind"], told["case"]) == ("unattended", case_id)
    assert told["text"] == "A patient at Ridge Clinic is waiting, and no radiologist is at a workstation."


def test_closing_can_say_that_nothing_has_gone(rig):
    case_id = rig.send(rig.clinic(), rig.exam(2.0))
    with signed_in(rig) as reader:
        found = Whereabouts.model_validate(reader.get(f"/api/cases/{case_id}/whereabouts").json())
    assert (
        str(found)
        == "No original has reached the hub: they are still at the clinic. Nothing has gone to a PACS."
    )
    some = Whereabouts(
        views=4, originals_at_hub=3, holdings=[PacsHolding(pacs="Main", originals=3, others=0)]
    )
    assert str(some) == "The hub has 3 of 4 originals. Main has 3 of 4 originals."
