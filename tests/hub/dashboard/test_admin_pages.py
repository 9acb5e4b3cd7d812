"""The audit trail, sites, users and cases."""

import csv
import io
import time
from datetime import UTC, date, datetime, timedelta
from functools import partial

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from hub.access import refusals
from hub.admin.audit import NEWEST, AuditFilter, AuditTrail
from hub.cases import event_log
from hub.centre import OWNER
from hub.workstation.desk import Desk
from shared.cases import events
from shared.errors import RefusedError, SignInError
from shared.wire.api import Role, SignIn
from shared.wire.hub_code import HubCode
from spoke.clinic import Clinic
from telemammo.cli import app
from tests.support import history
from tests.support.browser import cells, choose_file, download, row, section, sign_in, signed_in, submit
from tests.support.rig import PASSWORD, wait_for
from tests.support.visitors import Visitor


def show_audit(page, **fields):
    page.goto("/dashboard/audit")
    for label, text in fields.items():
        page.get_by_label(label, exact=True).fill(text)
    submit(page, "Show")
    return [cells(each)[1:] for each in page.locator("tbody tr").all()]


def shown_code(page):
    return page.locator("#code").inner_text().split()[-1]


@pytest.mark.slow
def test_opening_one_case_is_not_opening_its_neighbours(centre, page):
    clinic = centre.clinic("Busy")
    first, *_ = [centre.send(clinic, centre.exam()[:1], patient_id=f"B-{number}") for number in range(3)]
    desk = Desk(centre.reader("Dr Ahead"), "Dr Ahead")
    desk.open(first)
    trail = partial(AuditTrail(centre.hub.database).find, AuditFilter("Dr Ahead", "accessed"), NEWEST, 9)
    wait_for(
        lambda: (desk.pump(wait_s=0.05), desk.reading)[1] and len({each.case_id for each in trail()}) > 1
    )
    desk.close(drain_s=5)
    lines = {(line[3], line[1]) for line in show_audit(page, Who="ahead")}
    assert {patient for patient, what in lines if what == "opened the case"} == {"B-0"}
    assert ("B-1", "fetched ahead, without opening") in lines


def test_refused_sign_ins_are_listed_and_a_flood_is_folded(centre, page, monkeypatch):
    centre.hub.accounts.add(name="Dr Guess", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    with Visitor(centre) as visitor:
        for name in ("hunter2 is my password", *["dr guess"] * 17):
            visitor.sign_in(name, "a wrong one")
        lines = [line[1] for line in show_audit(page, Who="guess") if refusals.REFUSED in line[1]]
        assert lines == [
            *["was refused sign-in: locked, from 127.0.0.1"] * 12,
            *["was refused sign-in: wrong password, from 127.0.0.1"] * 5,
        ]
        for _ in range(40):
            visitor.sign_in("Dr Guess")
    lines = [line[1] for line in show_audit(page, Who="guess") if refusals.REFUSED in line[1]]
    folded = [int(line.split()[3]) for line in lines if "more in the last" in line]
    assert len(lines) < 35 and len(lines) - len(folded) + sum(folded) == 57
    assert show_audit(page, Who="unknown")[0][1] == "was refused sign-in: no such user, from 127.0.0.1"
    assert b"hunter2" not in page.request.get("/dashboard/audit/csv").body()

    page.goto("/dashboard/users")
    expect(user := row(page, "Dr Guess")).to_contain_text("Locked")
    submit(user, "Unlock")
    assert centre.hub.accounts.sign_in(SignIn(name="Dr Guess", password=PASSWORD), "")


def test_who_saw_one_patient_last_week(centre, page, link):
    case_id, _ = link.exam("00201", name="Muñoz^Inés"), link.exam("002011")
    with centre.hub.database.write() as connection:
        for reader, days in (("Dr Åberg", 20), ("Dr Öz", 5), ("Dr Today", 0)):
            seen = {"case": case_id, "actor": reader, "at": datetime.now(UTC) - timedelta(days)}
            event_log.append(connection, event_log.new_event(events.Accessed(how="opened"), **seen))
    week = {"From": str(date.today() - timedelta(8)), "To": str(date.today() - timedelta(2))}
    expected = [["Dr Öz", "opened the case", link.site_name, "00201", f"#{case_id[:8]}"]]
    assert show_audit(page, Who="öZ") == show_audit(page, Case=f"#{case_id[:8]}", **week) == expected
    assert show_audit(page, Patient="munoz", **week) == show_audit(page, Patient="00201", **week) == expected
    assert "00201" not in page.url
    (line,) = csv.DictReader(io.StringIO(download(page, "Download as CSV").decode("utf-8-sig")))
    assert (line["who"], line["patient_id"]) == ("Dr Öz", "00201")

    page.get_by_role("link", name=case_id[:8]).click()
    page.get_by_role("link", name="Who saw this case").click()
    expect(row(page, "opened the case")).to_have_count(4)
    expect(row(page, "exported the audit trail")).to_contain_text(
        f"{week['From']} to {week['To']}, all sites"
    )


def test_a_correction_shows_before_and_after_and_no_name(page, link):
    case_id = link.exam("C-1", accession="A1")
    details = link.clinic.case(case_id).details
    other = details.model_copy(
        update={"patient": details.patient.model_copy(update={"id": "C-2", "name": "Brown"})}
    )
    link.tell(case_id, events.Corrected(details=other, before=details, same_patient=False))
    link.settle()
    words = "moved the case to another patient: patient id from C-1 to C-2, name"
    assert show_audit(page, Patient="c-1")[0][:2] == ["Ana", words]
    page.goto(f"/dashboard/cases/{case_id}")
    expect(page.get_by_text(f"Ana {words}")).to_be_visible()
    assert "Brown" not in page.content() and "Adler" not in page.content()


def test_a_password_is_typed_twice_and_the_last_admin_stays(browser, centre):
    with signed_in(browser, centre, "Second") as page:
        page.goto("/dashboard/users")
        form = section(page, "Reset a password")
        form.get_by_label("User").select_option("Second")
        for again, answer in (
            ("a new passwrod", "The two passwords differ"),
            ("a new password", "is changed"),
        ):
            form.get_by_label("New password").fill("a new password")
            form.get_by_label("The same again").fill(again)
            submit(form, "Reset")
            expect(page.get_by_text(answer)).to_be_visible()
        sign_in(page, "Second", "a new password")
        expect(page.get_by_role("heading", name="Live")).to_be_visible()
    with pytest.raises(RefusedError, match="cannot disable yourself"):
        centre.hub.accounts.set_disabled("second", True, "Second")


def test_the_command_will_not_disable_the_only_admin(centre, page):
    for user in centre.hub.accounts.all():
        if user.role is Role.ADMIN and user.name != "Maria":
            centre.hub.accounts.set_disabled(user.name, True, OWNER)
    result = CliRunner().invoke(app, ["hub", "disable-user", "maria", f"--data={centre.hub.folder}"])
    assert "Maria is the only admin" in str(result.exception)
    assert page.goto("/dashboard/users").url.endswith("/users")


def test_a_reset_lets_a_disabled_user_back_in(centre, page):
    centre.hub.accounts.add(name="Dr Away", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    page.goto("/dashboard/users")
    submit(row(page, "Dr Away"), "Disable")
    with pytest.raises(SignInError):
        centre.hub.accounts.sign_in(SignIn(name="Dr Away", password=PASSWORD), "")
    form = section(page, "Reset a password")
    form.get_by_label("User").select_option("Dr Away (disabled)")
    for label in ("New password", "The same again"):
        form.get_by_label(label).fill("a new password")
    submit(form, "Reset")
    assert centre.hub.accounts.sign_in(SignIn(name="Dr Away", password="a new password"), "")


@pytest.mark.slow
def test_a_wrong_address_spreads_nowhere_and_can_be_mended(browser, rig):
    with signed_in(browser, rig) as page:
        page.goto("/dashboard/sites")
        page.get_by_label("Name").fill("Aaa")
        page.get_by_label("address").fill("wrong.invalid")
        submit(page, "Make a code")
        its_page = page.url
        page.goto("/dashboard/sites")
        expect(page.get_by_label("address")).to_have_value(rig.url)
        page.goto("/dashboard/users")
        assert HubCode.parse(page.locator("pre").inner_text()).url == rig.url
        page.goto(its_page)
        page.get_by_label("address").fill(rig.url)
        submit(page, "Change")
        submit(page, "Make a new code")
        assert HubCode.parse(shown_code(page)).url == rig.url


def test_the_commands_keep_each_sites_address_to_itself(tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, ["hub", *words, f"--data={tmp_path}"])
        assert result.exit_code == 0, result.exception
        return result.stdout

    run("add-site", "Ridge", "--url", "hub.example.org")
    run("add-site", "Aaa", "--url", "wrong.invalid")
    assert "hub.example.org" in run("add-site", "Lake")
    run("edit-site", "Aaa", "--url", "vpn.example.org")
    assert "vpn.example.org" in run("add-site", "aaa")


def test_a_renamed_site_keeps_its_cases_and_their_issuer(centre, page, link):
    earlier, name = link.exam("R-1", presence="waiting"), 'St "Zoë"'
    for each in ("A slip", name):
        page.goto(f"/dashboard/sites/{link.site}")
        page.get_by_label("Name").fill(each)
        submit(page, "Change")
    for case in map(centre.case, (earlier, link.exam("R-2"))):
        assert (case.site_name, case.id_issuer) == (name, link.site_name)
    page.goto("/dashboard/live")
    expect(row(page, "R-1")).to_contain_text(name)
    with pytest.raises(RefusedError, match="its exports still are"):
        centre.hub.invite_site(link.site_name)


def test_reloading_and_back_repeat_nothing(centre, page, link, tmp_path):
    page.goto(f"/dashboard/sites/{link.site}")
    page.get_by_label("address").fill(centre.url)
    submit(page, "Change")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        submit(page, "Make a new code")
    code, posts = shown_code(page), []
    page.on("request", listen := lambda request: request.method == "POST" and posts.append(request.url))
    page.reload()
    page.get_by_role("link", name="Users").click()
    page.go_back()
    page.remove_listener("request", listen)
    assert (shown_code(page), posts) == (code, [])
    assert code in page.request.post(sent.value.url, form=sent.value.post_data_json).text()
    assert code.encode() not in b"".join(path.read_bytes() for path in centre.hub.folder.glob("hub.sqlite*"))
    with Clinic(tmp_path / "new computer") as clinic:
        assert clinic.enrol(code).site == link.site
    page.reload()
    expect(page.get_by_text("has since been used")).to_be_visible()


def test_a_stuck_case_and_its_clinic_rank_slowest(centre, page):
    stuck, fine = (history.enrol(centre.hub, name, 33_600, 0) for name in ("Stuck", "Fine"))
    start = time.time() - 3 * 86_400
    history.log_cases(centre.hub, [(stuck, start)], until=start + 20)
    history.log_cases(centre.hub, [(fine, start)])
    page.goto("/dashboard/cases?order=slowest")
    assert cells(page.locator("tbody tr").first)[1::6] == ["Stuck", "3 days so far"]
    page.goto("/dashboard/times")
    assert cells(page.locator(".steps tr").first)[0] == "Stuck"
    expect(page.locator(".steps tr").first).to_contain_text("Sending 7")


def test_live_names_a_full_disk_and_a_revoked_site(centre, page, monkeypatch):
    monkeypatch.setattr(centre.hub.archive, "free_bytes", lambda: 0)
    case_id = centre.queue(centre.clinic("Blamed"), centre.exam()[:1], patient_id="F-1")
    wait_for(lambda: any(each.id == case_id and each.images for each in centre.hub.cases.waiting()))
    page.goto("/dashboard/live")
    expect(row(page, "F-1")).to_contain_text("the hub's disk, which is full")
    expect(row(section(page, "Lines"), "Blamed")).to_contain_text("Hub is full")
    centre.hub.sites.revoke("Blamed", OWNER)
    page.reload()
    expect(row(page, "F-1")).to_contain_text("the site is revoked")


def test_the_page_says_when_the_clinic_has_its_policy(centre, page):
    clinic = centre.clinic("Slow", sending=False)
    page.goto(f"/dashboard/sites/{centre.hub.sites.named('Slow').id}")
    expect(page.get_by_text("The clinic has it")).to_be_visible()
    page.get_by_label("Compression ratio").fill("40")
    page.get_by_label("Complete").check()
    submit(page, "Save")
    expect(page.get_by_text("Not at the clinic yet")).to_be_visible()
    centre.start_sending(clinic)
    wait_for(lambda: centre.hub.sites.named("Slow").has_policy)
    page.reload()
    expect(page.get_by_text("The clinic has it")).to_be_visible()
    assert (clinic.ratio(), centre.hub.sites.named("Slow").policy.release_at) == (40, "complete")


def test_a_site_that_never_connected_is_warned_of(centre, page, monkeypatch):
    history.enrol(centre.hub, "Quiet")
    centre.hub.invite_site("Unopened")
    monkeypatch.setattr(centre.hub.settings, "silent_minutes", 1e-6)
    page.goto("/dashboard/live")
    expect(page.get_by_text("Quiet has never connected")).to_be_attached()
    expect(page.get_by_text("Unopened has never connected")).to_be_attached()


def test_a_case_is_found_by_its_id_and_by_a_link_while_signed_out(browser, centre, page, link):
    case_id = link.exam("S-1")
    for text in (case_id, f" #{case_id[:8].upper()}"):
        page.goto("/dashboard/cases")
        page.get_by_label("case id").fill(text)
        submit(page, "Find")
        expect(page.get_by_role("heading", name="Patient S-1")).to_be_visible()
    with browser.new_context(base_url=centre.url, ignore_https_errors=True) as context:
        (other := context.new_page()).goto(f"/dashboard/cases/{case_id}")
        sign_in(other, "Maria", "a slip")
        with other.expect_request("**/sign-in") as again:
            other.reload()
        assert again.value.method == "GET"
        sign_in(other, "Maria")
        expect(other.get_by_role("heading", name="Patient S-1")).to_be_visible()


def test_a_wrong_address_or_a_large_upload_gets_a_page(centre, page):
    for path, status, words in (
        ("/nowhere", 404, "no such page"),
        ("/dashboard/sign-out", 405, "not a page"),
    ):
        assert page.goto(path).status == status
        expect(page.get_by_role("alert")).to_contain_text(words)
    page.goto("/dashboard/recalls")
    choose_file(page, "Outcomes", b"x" * 2_100_000)
    submit(page, "Compare")
    expect(page.get_by_role("alert")).to_contain_text("over 2 MB")
    with Visitor(centre) as program:
        assert program.get("/api/nowhere").json() == {"detail": "Not Found"}
