"""Every route, called by every kind of caller."""

import re
import subprocess
import sys

import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus

from hub import auth
from hub.access import accounts
from hub.cases import event_log
from hub.centre import OWNER
from hub.server.app import create_app
from shared.errors import SignInError
from shared.wire import protocol
from shared.wire.api import Role, SignIn
from tests.support import history
from tests.support.rig import PASSWORD
from tests.support.visitors import Visitor
from tests.support.websocket import Socket

METRICS_TOKEN = "for the scraper alone"
CALLERS = {"stranger", "site", "revoked site", "radiologist", "disabled radiologist", "admin", "scraper"}
CALLERS |= {"locked workstation"}
LET_IN = {
    auth.anyone: CALLERS,
    auth.any_user: {"radiologist", "admin"},
    auth.radiologist: {"radiologist"},
    auth.admin: {"admin"},
    auth.admin_by_form: {"admin"},
    auth.site: {"site"},
    auth.scraper: {"scraper"},
    auth.counts_reader: {"locked workstation"},
}
OPEN_PATHS = {"/", "/health", "/ready", "/openapi.json", "/api/enrolment", "/api/session", "/dashboard"} | {
    "/dashboard/sign-in",
    "/dashboard/static/{name}",
}


def rules_of(route):
    def calls(dependant):
        return {dependant.call}.union(*map(calls, dependant.dependencies)) if dependant else set()

    return calls(getattr(route, "dependant", None)) & set(auth.RULES)


def routes_of(app):
    """Each route's method, path and one rule."""
    for route in iter_route_contexts(app.routes):
        rules = rules_of(route)
        assert len(rules) == 1, f"{route.path} must state exactly one rule"
        for method in route.methods or ["WEBSOCKET"]:
            yield method, route.path, next(iter(rules))


def is_let_in(visitor, method, path):
    path = re.sub(r"{\w+_id}", "0" * 16, path).replace("{name}", "style.css")
    if method == "WEBSOCKET":
        headers = {name: visitor.headers[name] for name in ["authorization"] if name in visitor.headers}
        url = visitor.rig.url.replace("https", "wss") + path
        try:
            with Socket(
                url,
                ssl=visitor.tls,
                additional_headers=headers,
                subprotocols=[protocol.SUBPROTOCOL],
            ):
                return True
        except InvalidStatus as refusal:
            assert refusal.response.status_code == 401
            return False
    form = path.startswith("/dashboard") and method == "POST"
    body = (
        {"data": {"token": visitor.token, "name": "\n\0"}}
        if form
        else {"json": {}}
        if method == "POST"
        else {}
    )
    response = visitor.request(method, path, **body)
    assert response.status_code < 500
    if path == "/dashboard/sign-in":
        return 'name="password"' in response.text
    if path == "/dashboard/sign-out":
        return "set-cookie" in response.headers
    return response.status_code not in (401, 403) and response.headers.get("location") != "/dashboard/sign-in"


def test_every_route_lets_in_those_its_rule_names_and_no_others(rig_with, stack):
    rig = rig_with(metrics_token=METRICS_TOKEN)
    hub = rig.hub

    def token_of(name):
        return hub.accounts.sign_in(SignIn(name=name, password=PASSWORD), "").token

    visitors = {"admin": stack.enter_context(Visitor(rig).as_admin())}
    visitors["admin"].headers["Authorization"] = f"Bearer {token_of('Maria')}"
    tokens = {"stranger": None, "scraper": METRICS_TOKEN}
    tokens |= {name: history.enrol(hub, name).credential for name in ("site", "revoked site")}
    for name in ("radiologist", "disabled radiologist"):
        hub.accounts.add(name=name, role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
        tokens[name] = token_of(name)
    tokens["locked workstation"] = hub.counts_tokens.issue("radiologist")
    hub.sites.revoke("revoked site", OWNER)
    hub.accounts.set_disabled("disabled radiologist", True, OWNER)
    for name, token in tokens.items():
        visitors[name] = visitor = stack.enter_context(Visitor(rig, token))
        if token and name != "scraper":  # each also offers what it has as the dashboard's cookie
            visitor.cookies[auth.COOKIE], visitor.token = token, protocol.sha256(f"form/{token}".encode())

    # Signing out comes last.
    routes = sorted(
        routes_of(create_app(hub)), key=lambda route: (route[0] == "DELETE", "sign-out" in route[1])
    )
    assert set(LET_IN) == set(auth.RULES) and len(routes) > 40
    assert {path for _, path, rule in routes if rule is auth.anyone} == OPEN_PATHS
    assert all(method == "GET" for method, _, rule in routes if rule is auth.admin)
    for method, path, rule in routes:
        let_in = {name for name in CALLERS if is_let_in(visitors[name], method, path)}
        assert let_in == LET_IN[rule], f"{method} {path}"


def test_the_walk_fails_on_a_route_with_no_rule():
    app = FastAPI(openapi_url=None)
    app.get("/forgotten")(lambda: "secret")
    with pytest.raises(AssertionError, match="/forgotten"):
        list(routes_of(app))


def test_a_form_needs_its_token_and_its_own_origin(rig, admin):
    fields = {"name": "Eve", "role": "admin", "password": PASSWORD, "password_again": PASSWORD}
    assert admin.submit("users", **fields, token="").status_code == 403
    assert admin.submit("users", **fields, token="é").status_code == 403
    admin.headers["Origin"] = "https://elsewhere.example"
    assert admin.submit("users", **fields).status_code == 403
    assert admin.sign_in("Maria").status_code == 403
    assert [user.name for user in rig.hub.accounts.all()] == ["Maria"]
    admin.headers["Origin"] = rig.url
    assert admin.submit("users", **fields).status_code == 200


def test_wrong_passwords_lock_a_name_until_it_is_reset(rig, admin):
    with Visitor(rig) as guesser:
        answers = [guesser.sign_in("maria", "wrong guess").status_code for _ in range(accounts.MAX_FAILURES)]
        assert answers == [403] * accounts.MAX_FAILURES
        assert guesser.sign_in("Maria").status_code == 429
        assert "was locked out" in admin.page("audit")
        admin.submit(
            "users/password", name="Maria", password="a new password", password_again="a new password"
        )
        assert admin.get("/dashboard/live").status_code == 303
        cookie = guesser.sign_in("Maria", "a new password").headers["set-cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "Secure", "SameSite=lax"))


def test_a_flood_from_a_shared_address_leaves_fewer_guesses_and_bars_nobody(rig, admin, monkeypatch):
    monkeypatch.setattr(accounts, "FLOOD_FAILURES", 2)
    with Visitor(rig) as visitor:
        assert [visitor.sign_in(name).status_code for name in "abccc"] == [403, 403, 403, 403, 429]
        assert [visitor.sign_in("Maria", typed).status_code for typed in ("a slip", PASSWORD)] == [403, 303]


@pytest.mark.parametrize(("proxies", "logged"), [([], "127.0.0.1"), (["127.0.0.1"], "192.0.2.7")])
def test_only_a_trusted_proxy_may_name_the_caller(rig_with, proxies, logged):
    rig = rig_with(trusted_proxies=proxies)
    with Visitor(rig) as visitor:
        visitor.headers["X-Forwarded-For"] = "192.0.2.7"
        visitor.sign_in("Eve")
    with rig.hub.database.read() as connection:
        assert [event.fact.subject for event in event_log.read(connection)] == [
            f"no such user, from {logged}"
        ]


def test_a_radiologist_gets_no_session_at_the_dashboard(rig):
    rig.hub.accounts.add(name="Dr Okafor", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    with Visitor(rig) as visitor:
        assert "This is for admins" in visitor.sign_in("Dr Okafor").text
    assert rig.hub.accounts.readers_present() == set()


def test_a_session_expires(rig_with):
    hub = rig_with(session_hours=1e-9).hub
    hub.accounts.add(name="Maria", role=Role.ADMIN, password=PASSWORD, actor=OWNER)
    session = hub.accounts.sign_in(SignIn(name="Maria", password=PASSWORD), "")
    with pytest.raises(SignInError):
        hub.accounts.authenticate(session.token)


def test_a_server_loads_no_qt():
    check = "import sys, hub.server, hub.gateway.service; sys.exit('PySide6' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
