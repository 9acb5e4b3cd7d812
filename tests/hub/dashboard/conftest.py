"""A module's tests share one browser, one hub and one signed-in page. Each works with a site of its own."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import signed_in
from tests.support.rig import Rig
from tests.support.stepped import SteppedLink


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def hub_settings():
    return {}


@pytest.fixture(scope="module")
def centre(tmp_path_factory, hub_settings):
    with closing(Rig(tmp_path_factory.mktemp("centre"), **hub_settings)) as rig:
        yield rig


@pytest.fixture(scope="module")
def page(browser, centre):
    with signed_in(browser, centre) as page:
        yield page


@pytest.fixture
def link(centre, tmp_path):
    """A new site of that hub, whose cases need no pixels."""
    link = SteppedLink(tmp_path, f"Site {len(centre.hub.sites.all()):02}", centre.hub)
    with link.clinic:
        yield link
