"""The dashboard, in Chromium."""

import time

import pytest
from playwright.sync_api import expect

from hub.dashboard.sections import SECTIONS
from shared.errors import SignInError
from shared.wire.protocol import OriginalsPolicy
from spoke.clinic import Clinic
from tests.support import history
from tests.support.browser import click, signed_in
from tests.support.rig import PASSWORD

MARKUP = "<img src=x onerror=alert(1)>&'\""


@pytest.fixture
def page(browser, rig):
    """On a hub of its own, since these tests count what it holds, or stop it."""
    with signed_in(browser, rig) as page:
        page.clock.install()
        page.reload()
        expect(page.get_by_text("Nobody is waiting.")).to_be_visible()
        yield page


@pytest.mark.slow
def test_an_admin_enrols_a_site_sets_its_policy_and_revokes_it(rig, page, tmp_path):
    page.get_by_role("link", name="Enrol the first").click()
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("address").fill("http://plain")
    click(page, "Make a code")
    expect(page.get_by_role("alert")).to_contain_text("is not a hub's address")
    page.get_by_label("address").fill(rig.url)
    click(page, "Make a code")
    with Clinic(tmp_path / "clinic") as clinic:
        assert clinic.enrol(page.locator("#code").inner_text().split()[-1]).name == MARKUP

    page.get_by_label("Compression ratio").fill("50")
    page.get_by_label("In set hours").check()
    page.get_by_label("From").select_option("21:00")
    click(page, "Save")
    expect(page.get_by_role("status")).to_be_visible()
    policy = rig.hub.sites.named(MARKUP).policy
    assert (policy.ratio, policy.originals, policy.originals_hours) == (50, OriginalsPolicy.HOURS, (21, 6))

    click(page, "Revoke this site")
    click(page, "Revoke")
    expect(page.get_by_role("status")).to_contain_text("can no longer connect")
    page.goto("/dashboard/audit?who=Maria")
    expect(page.get_by_text(f"revoked a site: {MARKUP}")).to_be_visible()
    assert not rig.hub.sites.named(MARKUP).enrolled


def test_an_admin_adds_and_disables_users_and_signs_out(rig, page):
    reader = rig.reader()
    page.goto("/dashboard/users")
    page.get_by_label("Name").fill(MARKUP)
    for words in ("Password, 8", "The same again"):
        page.get_by_label(words).first.fill(PASSWORD)
    click(page, "Add")
    expect(page.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("Radiologist")
    click(page.get_by_role("row").filter(has_text="Dr Okafor"), "Disable")
    expect(page.get_by_role("row").filter(has_text="Dr Okafor")).to_contain_text("Disabled")
    with pytest.raises(SignInError):
        reader.worklist()
    click(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.goto("/dashboard/users").url.endswith("/sign-in")


@pytest.mark.slow
def test_the_live_page_follows_a_case_and_leads_to_its_timeline(rig, page):
    clinic = rig.clinic()
    case_id = rig.send(clinic, patient_id="P-77", patient_name="Baptiste^Odile")
    page.clock.fast_forward(6000)
    expect(page.get_by_role("row").filter(has_text="P-77")).to_contain_text(
        "A radiologist: none is signed in"
    )
    page.get_by_role("link", name="P-77").click()
    expect(page.get_by_text("Every view complete")).to_be_visible()
    case = rig.case(case_id)
    for image in case.current_images:
        psnr = "Lossless" if case.held(image.id).lossless else f"{case.tissue_psnr_db[image.id]:.1f} dB"
        expect(page.get_by_role("row").filter(has_text=str(image.label))).to_contain_text(psnr)
    assert "Baptiste" not in page.content()

    page.goto("/dashboard/cases")
    page.get_by_label("Patient id or name").fill("odile")
    click(page, "Find")
    expect(page.get_by_role("heading", name="Found")).to_be_visible()
    expect(page.get_by_role("link", name="P-77")).to_be_visible()
    assert "odile" not in page.url
    page.goto("/dashboard/audit?what=accessed&who=Maria")
    expect(page.get_by_text("opened the case")).to_have_count(1)

    page.goto("/dashboard/live")
    rig.stop_hub()
    page.clock.fast_forward(6000)
    expect(page.get_by_text("this page is out of date")).to_be_visible()


@pytest.mark.slow
def test_every_page_fits_a_phone_and_the_slow_site_comes_first(rig, page):
    slow, quick = (
        history.enrol(rig.hub, MARKUP + "W" * 30, 28_800, 1),
        history.enrol(rig.hub, "Quick", 2e6, 0),
    )
    now = time.time()
    history.log_cases(rig.hub, [(site, now - day * 86_400) for site in (slow, quick) for day in (1, 2, 9)])
    history.log_cases(rig.hub, [(quick, now - 1000)], until=now - 996)
    details = [f"/dashboard/cases/{rig.hub.cases.every_case()[0].id}", f"/dashboard/sites/{slow.id}"]
    for path in [*(router.prefix for router in SECTIONS), *details]:
        assert page.goto(path).ok
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.locator("main img").count() == 0
    page.goto("/dashboard/live")
    expect(page.get_by_text("1 patient has waited over 15 min.")).to_be_visible()
    page.goto("/dashboard/times")
    expect(page.locator(".steps tr").first).to_contain_text(MARKUP)
    expect(page.locator(".trend circle.median")).to_have_count(3)


def test_an_odd_period_gets_a_page(rig, admin):
    history.log_cases(rig.hub, [(history.enrol(rig.hub, "Ridge"), time.time() - 5000)])
    for query, status in (
        ("first=&last=&site=", 200),
        ("first=0001-01-01&last=9999-12-31", 200),
        ("first=2027-02-01&last=2026-01-01", 200),
        ("first=soon", 422),
        ("site=%00", 422),
    ):
        for path in ("times", "cases", "follow-up", "recalls", "audit"):
            response = admin.get(f"/dashboard/{path}?{query}")
            assert (response.status_code, response.headers["content-type"][:9]) == (status, "text/html"), (
                query
            )
