"""docs/conformance.md, against what a running hub and spoke accept and propose."""

import re
import threading
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE, build_context, evt

from hub.gateway.commitment import PUSH_MODEL
from hub.gateway.finding import FIND
from hub.settings import DicomSettings
from shared.cases.events import Claimed, FindingDrawn
from shared.cases.findings import Figure, Finding
from shared.dicom import scp
from shared.dicom.common_modules import dataset_of
from shared.dicom.peers import OwnTls
from shared.dicom.rejection import identify, rejection_note
from shared.errors import RefusedError
from shared.record import new_id
from shared.wire.api import Action, PrintOrder, PriorOrder, PriorStudy, SendOrder
from spoke.settings import ReceiverSettings, WorklistServer
from spoke.sources.receiver import Receiver
from spoke.sources.worklist_client import ask_worklist_server
from tests.support import hospital
from tests.support.rig import Rig, wait_for
from tests.support.scripted_pacs import scripted_pacs
from tests.support.servers import free_port

PAGE = (Path(__file__).parents[2] / "docs/conformance.md").read_text()
ROWS = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\|.*", PAGE)]
SERVICES = [row for row in ROWS if len(row) == 4 and row[1].startswith("1.2.")]
SYNTAXES = [row[1] for row in ROWS if len(row) == 2 and row[1].startswith("1.2.")]
MAMMOGRAM = uid.DigitalMammographyXRayImageStorageForPresentation


def stated(end, role):
    return {row[1] for row in SERVICES if role in row[{"hub": 2, "spoke": 3}[end]]}


def standard(kind):
    return [each for each, (_, its_kind, *_) in uid.UID_dictionary.items() if its_kind.endswith(kind)]


def accepted(port, contexts):
    found = []
    for start in range(0, len(contexts), 100):
        association = AE("UNIT").associate("127.0.0.1", port, contexts[start : start + 100], "TELEMAMMO")
        found += association.accepted_contexts
        association.release()
    return found


@pytest.fixture(scope="module")
def ends(tmp_path_factory):
    """A hub and a spoke with every service on, and one peer that notes what each association proposes."""
    peer, ports, proposed = hospital.peer("PEER"), {"hub": free_port(), "spoke": free_port()}, []
    handlers = [
        (evt.EVT_REQUESTED, lambda event: proposed.extend(event.assoc.requestor.requested_contexts)),
        (evt.EVT_C_FIND, lambda _: iter([(0xFF00, dataset_of(SeriesInstanceUID="1.2.3"))])),
    ]
    dicom = {
        "host": "127.0.0.1",
        "port": ports["hub"],
        "pacs": {"Main": peer | {"priors": "get", "commitment": True}, "Old": peer | {"priors": "move"}},
        "printers": {"Laser": peer},
        "devices": [{"ae_title": "UNIT", "address": "127.0.0.1", "site": "Ridge Clinic", "quiet_s": 0}],
    }
    callers = [{"ae_title": "UNIT", "commitment_port": peer["port"]}]
    receiver = ReceiverSettings(host="127.0.0.1", port=ports["spoke"], worklist=True, callers=callers)
    with ExitStack() as stack:
        stack.enter_context(scripted_pacs(peer, lambda _: 0, [FIND], handlers))
        rig = stack.enter_context(closing(Rig(tmp_path_factory.mktemp("conformance"), dicom=dicom)))
        clinic, stop = rig.clinic(sending=False), threading.Event()
        thread = threading.Thread(target=Receiver(clinic, receiver).run, args=[print, stop])
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        wait_for(lambda: hospital.listens(ports["spoke"]))
        yield SimpleNamespace(rig=rig, clinic=clinic, peer=peer, ports=ports, proposed=proposed)


@pytest.mark.parametrize("end", ["hub", "spoke"])
def test_each_end_accepts_the_stated_classes_and_syntaxes_and_no_others(ends, end):
    port = ends.ports[end]
    classes = accepted(port, [build_context(each) for each in standard("SOP Class")])
    # The hub accepts storage commitment too, as its user, to hear the report.
    assert {each.abstract_syntax for each in classes} == stated(end, "SCP") | {PUSH_MODEL}
    syntaxes = accepted(port, [build_context(MAMMOGRAM, each) for each in standard("Transfer Syntax")])
    assert {each.transfer_syntax[0] for each in syntaxes} == set(SYNTAXES)
    tails = [build_context(MAMMOGRAM, SYNTAXES[first:][::-1]) for first in range(len(SYNTAXES))]
    assert [each.transfer_syntax[0] for each in accepted(port, tails)] == SYNTAXES


def test_the_spoke_proposes_the_stated_classes(ends):
    ends.proposed.clear()
    with pytest.raises(RefusedError, match="does not support"):
        ask_worklist_server(ends.clinic, WorklistServer(**ends.peer))
    assert {each.abstract_syntax for each in ends.proposed} == stated("spoke", "SCU")


def test_the_hub_proposes_the_stated_classes(ends, tmp_path):
    rig, reader = ends.rig, ends.rig.reader()
    view = pydicom.dcmread(*hospital.write_study(tmp_path / "exam", 1, 1))
    association = AE("UNIT").associate(
        "127.0.0.1", ends.ports["hub"], [build_context(MAMMOGRAM)], "TELEMAMMO"
    )
    assert association.send_c_store(view).Status == 0
    association.release()
    (summary,) = wait_for(lambda: [each for each in rig.hub.cases.every_case() if each.finished])
    case = rig.case(summary.id)
    (image,) = case.images
    finding = Finding(
        id=new_id(), number=1, image=image, figure=Figure.ELLIPSE, start=(40, 200), end=(90, 260)
    )
    for fact in (Claimed(), FindingDrawn(finding=finding)):
        reader.act(case.id, Action(fact=fact))
    study = PriorStudy(study_uid="1.2", patient=case.details.patient, exam_date=date(2020, 1, 1))
    ends.proposed.clear()
    for order in (
        SendOrder(pacs="Main"),
        PrintOrder(printer="Laser", images=[image]),
        *(PriorOrder(pacs=name, study=study) for name in ("Main", "Old")),
    ):
        reader.order(case.id, order)
    wait_for(lambda: sum(bool(job.note) for job in rig.hub.jobs.of_case(case.id)) == 6 and not _in_hand(rig))

    passed_on = stated("hub", "SCP") - {"1.2.840.10008.1.1"}  # all that it stores, it sends
    note = rejection_note([identify(view)], False).SOPClassUID
    assert {each.abstract_syntax for each in ends.proposed} | passed_on | {note} == stated("hub", "SCU")


def _in_hand(rig):
    return [job for job in rig.hub.jobs.latest("waiting", 10) if job.trying]


def test_the_stated_parameters_are_the_defaults():
    hub, spoke = DicomSettings(), ReceiverSettings(callers=["UNIT"])
    entity, page = scp.entity("ANY", 1), {row[0]: row[1] for row in ROWS}
    assert page["Default AE title"] == hub.ae_title == spoke.ae_title
    assert int(page["Default port"]) == hub.port == spoke.port
    assert int(page["Default TLS port"]) == OwnTls(certificate="a", key="b").port
    assert int(page["Largest PDU received, in bytes"]) == entity.maximum_pdu_size
    assert int(page["Associations accepted at once"]) == entity.maximum_associations
    statuses = {int(each, 16) for each in page if re.fullmatch("[0-9A-C]{4}", each)}
    assert statuses == {scp.SUCCESS, scp.DISCARDED, scp.OUT_OF_RESOURCES, scp.CANNOT_UNDERSTAND}
