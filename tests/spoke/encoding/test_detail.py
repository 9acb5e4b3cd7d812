"""Regions, priors and originals, from the clinic's disk to the reader."""

import io
from datetime import date, datetime

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.admin.bundle import find_bundles, import_bundle
from hub.centre import OWNER
from shared.cases import events
from shared.cases.events import CadResult, CadState
from shared.errors import InputError, RefusedError
from shared.files import read_source
from shared.imaging import codestream
from shared.imaging.geometry import Box
from shared.imaging.marks import CadFindings, Mark, MarkKind
from shared.imaging.pictures import Purpose, Region, Stage
from shared.record import new_id
from shared.wire import bundle
from shared.wire.api import Action
from shared.wire.protocol import HubStatus, Offer, OriginalsPolicy, Part, Policy
from spoke.encoding.cad_regions import regions_under_marks
from spoke.encoding.compression import detail_bytes
from spoke.service import retention
from spoke.service.bundle import write_bundles
from spoke.service.runner import Service
from spoke.store.state import LinkStatus
from tests.support.rig import wait_for


def ask(reader, case_id, box=None):
    """For a region of the first image or, with no box, its original."""
    image = reader.case(case_id).current_images[0]
    whole = Box(x=0, y=0, width=image.columns, height=image.rows)
    region = Region(
        id=new_id(), image=image.id, box=box or whole, purpose=Purpose.REQUEST if box else Purpose.ORIGINAL
    )
    reader.act(case_id, Action(fact=events.RegionAdded(region=region)))
    return region


def pixels_of(reader, case_id, picture_id):
    return codestream.decode(reader.picture(case_id, picture_id))


def kept_files(clinic):
    return {path.stem for path in clinic.store.blobs.root.rglob("*") if path.is_file()}


def test_a_request_waits_for_the_spoke_and_comes_at_ten_to_one_then_losslessly(rig):
    clinic, reader, paths = rig.clinic(sending=False), rig.reader(), rig.exam(0.2)[:1]
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, paths)
    region = ask(reader, case_id, Box(x=400, y=500, width=200, height=150))
    assert reader.case(case_id).held(region.id).layers == 0
    rig.start_sending(clinic)
    wait_for(lambda: reader.case(case_id).held(region.id).lossless)
    first, _ = (
        event.fact.received
        for event in rig.hub.cases.events(case_id, "layer")
        if event.fact.picture == region.id
    )
    assert 200 * 150 * 1.5 / first.size_bytes == pytest.approx(10, rel=0.1)
    assert np.array_equal(
        pixels_of(reader, case_id, region.id), read_source(paths[0]).mammogram.pixels[500:650, 400:600]
    )


def test_a_region_off_the_image_is_refused(rig):
    case_id = rig.send(rig.clinic(), rig.exam(1.0)[:1])
    with pytest.raises(RefusedError, match="off the image"):
        ask(rig.reader(), case_id, Box(x=100, y=0, width=50, height=50))


def test_regions_under_marks_keep_to_a_tenth_of_the_case_with_calcifications_first(rig):
    clinic = rig.clinic(sending=False)
    case = clinic.case(rig.queue(clinic, rig.exam(0.1)[:2]))

    def mark(kind, x, radius, shown=True):
        outline = ((x - radius, 1000 - radius), (x + radius, 1000 + radius))
        return Mark(kind=kind, x=x, y=1000, score=0.9, shown=shown, outline=outline)

    marks = (
        mark(MarkKind.MASS, 900, 300),
        mark(MarkKind.CALCIFICATIONS, 300, 50),
        mark(MarkKind.MASS, 600, 50, False),
    )
    case.cad = CadResult(
        state=CadState.DONE, images=tuple(case.images), findings=(CadFindings(marks=marks), CadFindings())
    )
    cluster, mass = regions_under_marks(case)
    assert cluster.box == Box(x=230, y=930, width=140, height=140)
    assert mass.box.x + mass.box.width / 2 == pytest.approx(900, abs=1)
    assert (
        15_000 < sum(detail_bytes(each.box.width * each.box.height, 12) for each in (cluster, mass)) <= 20_000
    )
    case.regions = {each.id: each for each in (cluster, mass)}
    assert regions_under_marks(case) == []


@pytest.mark.slow
def test_cad_runs_at_the_clinic_and_the_tissue_under_its_marks_follows(rig):
    reader, paths = rig.reader(), rig.exam(0.1)[1::2]
    case = reader.case(rig.send(rig.clinic(cad=True), paths))
    assert case.cad.state is CadState.DONE
    assert case.summary().marks >= 2
    region = next(iter(case.regions.values()))
    truth = read_source(paths[list(case.images).index(region.image)]).mammogram.pixels[region.box.slices]
    base = pixels_of(reader, case.id, region.image)[region.box.slices]
    assert cv2.PSNR(truth, pixels_of(reader, case.id, region.id), 4095) > cv2.PSNR(truth, base, 4095)


def test_a_cad_failure_holds_back_no_image(rig, monkeypatch):
    monkeypatch.setattr("spoke.encoding.job_runner._CAD_TIMEOUT_S", 0)
    case = rig.case(rig.send(rig.clinic(cad=True), rig.exam(1.0)))
    assert (case.cad.state, case.transfer) == (CadState.FAILED, Stage.COMPLETE)


def test_the_latest_priors_first_look_comes_before_the_views_are_complete(rig):
    clinic = rig.clinic(sending=False)
    rig.stop_hub()
    case_id = rig.queue(clinic, rig.exam()[:1])
    priors = [
        clinic.store.keep(read_source(rig.exam()[0]), 75).changed(prior_date=date(year, 3, 1))
        for year in (2021, 2024)
    ]
    current, older, latest = clinic.exams.add(case_id, priors).images
    rig.start_sending(clinic)
    wait_for(lambda: len(clinic.case(case_id).tissue_psnr_db) == 3)
    rig.start_hub()
    rig.wait_until_complete(clinic, case_id)
    order = [event.fact.picture for event in rig.hub.cases.events(case_id, "layer")]
    assert order[:8] == [current] * 3 + [latest] + [current] * 3 + [older]
    assert [image.id for image in rig.case(case_id).current_images] == [current]


@pytest.mark.parametrize(
    ("policy", "rate_bps", "hour", "due"),
    [
        (OriginalsPolicy.AUTOMATIC, 2_000_000, 12, True),
        (OriginalsPolicy.AUTOMATIC, 256_000, 12, False),
        (OriginalsPolicy.IDLE, 33_600, 12, True),
        (OriginalsPolicy.REQUEST, 10**9, 12, False),
        *((OriginalsPolicy.HOURS, 33_600, hour, hour in (19, 0, 5)) for hour in (18, 19, 0, 5, 6)),
    ],
)
def test_when_originals_are_due(policy, rate_bps, hour, due):
    line = LinkStatus(rate_bps=rate_bps, hub=HubStatus(policy=Policy(originals=policy)))
    assert retention.are_due(line, datetime(2026, 1, 1, hour)) is due


def test_originals_follow_on_an_idle_line_and_only_then_is_the_disk_freed(rig):
    clinic, reader, paths = rig.clinic(originals=True, keep_originals_days=0), rig.reader(), rig.exam()[:2]
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals=OriginalsPolicy.REQUEST)
    wait_for(lambda: clinic.line().hub.policy.originals is OriginalsPolicy.REQUEST)
    case_id = rig.send(clinic, paths)
    asked = ask(reader, case_id)
    wait_for(lambda: retention.backlog(clinic).images == 1)
    assert np.array_equal(pixels_of(reader, case_id, asked.id), read_source(paths[0]).mammogram.pixels)
    wait_for(lambda: retention.free_disk(clinic) or len(kept_files(clinic)) == 1)

    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals=OriginalsPolicy.IDLE)
    wait_for(lambda: retention.free_disk(clinic) or not kept_files(clinic))
    assert reader.case(case_id).transfer is Stage.ORIGINAL


def test_originals_go_on_a_bundle_and_the_hub_confirms_them_over_the_line(rig, tmp_path):
    clinic, paths = rig.clinic(sending=False, keep_originals_days=0), rig.exam()[:2]
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals=OriginalsPolicy.REQUEST)
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, paths, patient_name="Lovelace")
    (written,) = write_bundles(clinic, tmp_path / "stick")
    retention.free_disk(clinic)
    assert (retention.backlog(clinic).images, len(kept_files(clinic))) == (2, 2)

    assert find_bundles(tmp_path / "stick") == [written]
    import_bundle(rig.hub.database, rig.hub.archive, written)
    imported = rig.case(case_id)
    import_bundle(rig.hub.database, rig.hub.archive, written)
    assert rig.case(case_id) == imported
    assert rig.case(case_id).transfer is Stage.ORIGINAL
    rig.start_sending(clinic, originals=True)
    wait_for(lambda: retention.free_disk(clinic) or not kept_files(clinic))
    assert list(write_bundles(clinic, tmp_path / "stick")) == []


PART = (Offer(part=Part(id="1" * 16, case="2" * 16, size=8, sha256="3" * 64)), b"Lovelace")
SEALED = b"".join(bundle.seal("4" * 16, "key", [PART, PART]))


def test_a_bundle_opens_with_its_sites_key_alone():
    assert b"Lovelace" not in SEALED
    assert (
        list(bundle.unseal(io.BytesIO(SEALED), "stick", {"4" * 16: ["old", "key"]}.get))
        == [("4" * 16, *PART)] * 2
    )
    for keys in ({"4" * 16: ["another"]}, {}):
        with pytest.raises(InputError, match="stick"):
            list(bundle.unseal(io.BytesIO(SEALED), "stick", keys.get))


@given(st.integers(0, len(SEALED) - 1), st.integers(0, 255))
def test_a_bundle_that_is_cut_short_or_changed_is_refused(position, change):
    damaged = SEALED[:position] + (
        bytes([SEALED[position] ^ change]) + SEALED[position + 1 :] if change else b""
    )
    with pytest.raises(InputError):
        list(bundle.unseal(io.BytesIO(damaged), "stick", {"4" * 16: ["old", "key"]}.get))
