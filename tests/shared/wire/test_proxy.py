"""Reaching the hub through tinyproxy, and through an nginx that drops WebSockets."""

from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import ValidationError

from hub.centre import OWNER
from hub.workstation.sync.client import HubClient
from hub.workstation.ui.workstation import Workstation
from shared.errors import InputError, SignInError, UnreachableError
from shared.record import explain
from shared.wire.api import Role
from shared.wire.proxy import Proxy, proxy_for
from shared.wire.trust import KnownHub, meet
from spoke.settings import SpokeSettings
from tests.support import hospital
from tests.support.certificates import make_certificate
from tests.support.rig import PASSWORD, Rig, wait_for
from tests.support.servers import free_port

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
        location / {{ proxy_pass {hub}; {rule} }}
    }}
}}
"""


@contextmanager
def tinyproxy(folder, *rules):
    """Gives its address, and a function that counts the tunnels that it was asked for."""
    port, config = free_port(), folder / "tinyproxy.conf"
    config.write_text("\n".join([f"Port {port}", "Listen 127.0.0.1", 'LogFile "proxy.log"', *rules]))
    with hospital.running(folder / "tinyproxy", port, hospital.program("tinyproxy"), "-d", "-c", config):
        yield (
            f"127.0.0.1:{port}",
            lambda: (folder / "tinyproxy" / "proxy.log").read_text().count(": CONNECT "),
        )


def test_a_clinic_enrols_and_sends_through_its_proxy_with_the_pin_still_checked(rig, tmp_path):
    with tinyproxy(tmp_path, "BasicAuth clinic s3-cret") as (address, tunnels):
        proxy = f"http://clinic:s3%2Dcret@{address}"
        clinic = rig.clinic(proxy=proxy)
        rig.send(clinic, rig.exam(1.0)[:1])
        assert tunnels() >= 3  # the look at the certificate, the enrolment and the link

        other = KnownHub(
            url=rig.url, certificate=Path(make_certificate(tmp_path, "other").certificate).read_text()
        )
        with (
            closing(HubClient(other, proxy)) as client,
            pytest.raises(UnreachableError, match="not the hub's"),
        ):
            client.sign_in("Dr Okafor", PASSWORD)
        with pytest.raises(SignInError, match=r"not the hub that made this code.*inspects TLS"):
            meet(replace(rig.hub.workstation_code(rig.url), pin=bytes(32)), proxy)
        with pytest.raises(UnreachableError, match=f"The proxy {address} wants a name and password"):
            meet(rig.hub.workstation_code(rig.url), f"clinic:wrong@{address}")
    problem = wait_for(lambda: "proxy" in (problem := clinic.line().problem) and problem)
    assert f"through the proxy {address}" in problem and "cret" not in problem


def test_a_proxy_that_refuses_the_hubs_port_is_named(rig, tmp_path, monkeypatch):
    clinic = rig.clinic(sending=False)
    with tinyproxy(tmp_path, "ConnectPort 443") as (address, _):
        monkeypatch.setenv("HTTPS_PROXY", address)
        monkeypatch.setenv("NO_PROXY", "")
        refusal = f"The proxy {address} refuses to connect to the hub"
        with (
            closing(HubClient(clinic.enrolment().hub)) as client,
            pytest.raises(UnreachableError, match=refusal),
        ):
            client.sign_in("Dr Okafor", PASSWORD)
        rig.start_sending(clinic)
        assert refusal in wait_for(lambda: clinic.line().problem)
        monkeypatch.setenv("NO_PROXY", "example.org,127.0.0.1")
        wait_for(lambda: clinic.line().connected)


def test_a_workstation_signs_in_through_the_proxy_in_its_settings(rig, tmp_path, qtbot):
    rig.hub.accounts.add(name="Dr Okafor", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    with tinyproxy(tmp_path) as (address, tunnels):
        (tmp_path / "settings.toml").write_text(f'proxy = "{address}"')
        for code in (rig.hub.workstation_code(rig.url), ""):  # then with the hub that it remembers
            before = tunnels()
            with closing(Workstation(tmp_path)) as station:
                form = station.sign_in
                for field, typed in ((form.code, code), (form.name, "Dr Okafor"), (form.password, PASSWORD)):
                    field.setText(str(typed))
                form.submit.click()
                qtbot.waitUntil(lambda: station.desk is not None, timeout=120_000)
            assert tunnels() > before + bool(code)


@pytest.mark.parametrize(
    "rule", ["", "if ($http_upgrade) { return 401; }", "if ($http_upgrade) { return 444; }"]
)
def test_a_proxy_that_drops_websockets_is_named_as_the_cause(tmp_path, rule):
    pair, port = make_certificate(tmp_path, "hub"), free_port()
    with closing(Rig(tmp_path, **pair._asdict())) as rig:
        (config := tmp_path / "nginx.conf").write_text(
            NGINX.format(port=port, hub=rig.url, rule=rule, **pair._asdict())
        )
        with hospital.running(
            tmp_path / "nginx", port, hospital.program("nginx"), "-e", "stderr", "-p", ".", "-c", config
        ):
            clinic = rig.clinic(url=f"https://127.0.0.1:{port}")
            assert "does not let WebSockets through" in wait_for(lambda: clinic.line().problem)
            assert not clinic.line().shut_out


def test_the_setting_outranks_the_environment(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example:3128/")
    monkeypatch.setenv("NO_PROXY", ".inside.example")
    outside, inside = "https://hub.example:8443", "https://hub.inside.example:8443"
    assert (proxy_for(outside, None), proxy_for(inside, None)) == (Proxy("proxy.example", 3128), None)
    assert proxy_for(inside, SpokeSettings(proxy="other.example:8080").proxy) == Proxy("other.example", 8080)
    assert proxy_for(outside, SpokeSettings(proxy="None").proxy) is None
    monkeypatch.setenv("HTTPS_PROXY", "socks5://proxy.example")
    with pytest.raises(InputError, match="HTTPS_PROXY must be like"):
        proxy_for(outside, None)
    with pytest.raises(ValidationError) as refused:
        SpokeSettings(proxy="http://me:secret@proxy.example:port")
    assert "must be like" in explain(refused.value) and "secret" not in explain(refused.value)
