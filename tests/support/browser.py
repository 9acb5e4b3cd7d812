"""An admin at the dashboard, in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect

from hub.centre import OWNER
from shared.wire.api import Role
from tests.support.rig import PASSWORD

expect.set_options(timeout=60_000)


@contextmanager
def signed_in(browser, rig, name="Maria"):
    """Gives a page. It fails if one asks for anything outside the hub, or breaks its own security policy."""
    if name not in [user.name for user in rig.hub.accounts.all()]:
        rig.hub.accounts.add(name=name, role=Role.ADMIN, password=PASSWORD, actor=OWNER)
    faults = []
    with browser.new_context(base_url=rig.url, ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("request", lambda request: request.url.startswith(rig.url) or faults.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto("/")
        sign_in(page, name.lower())
        yield page
    assert faults == []


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    submit(page, "Sign in")


def click(scope, words):
    scope.get_by_role("button", name=words, exact=True).click()


def submit(scope, words):
    """Press a form's button, and wait for the page that follows."""
    with getattr(scope, "page", scope).expect_navigation():
        click(scope, words)


def row(scope, words):
    return scope.get_by_role("row").filter(has_text=words)


def section(page, heading):
    return page.locator("section").filter(has=page.get_by_role("heading", name=heading))


def cells(one_row):
    return [" ".join(text.split()) for text in one_row.locator("th, td").all_inner_texts()]


def choose_file(scope, label, data, name="table.csv"):
    content = data if isinstance(data, bytes) else data.encode()
    scope.get_by_label(label).set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def download(page, words):
    with page.expect_download() as started:
        page.get_by_role("link", name=words, exact=True).click()
    return started.value.path().read_bytes()
