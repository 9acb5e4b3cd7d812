"""A hub among what a hospital's IT puts around it: nginx, PgBouncer, a locked bucket, and Compose."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from hub.archive.blobs import Bucket
from hub.cases import event_log
from hub.centre import Hub
from hub.settings import HubSettings, S3Settings
from shared.errors import InputError
from tests.support import history, hospital
from tests.support.rig import wait_for
from tests.support.servers import free_port
from tests.support.storage import new_database
from tests.support.visitors import Visitor, release

ROOT = Path(__file__).parents[2]
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    {recipe}
}}
"""
PGBOUNCER = """
[databases]
{url.database} = host={url.host} port={url.port} user={url.username} password={url.password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
"""
SECRETS = {"HUB_URL": "https://hub.example.org:8443", "POSTGRES_PASSWORD": "one", "S3_SECRET_KEY": "two"}


def test_clinics_readers_and_admins_work_through_the_nginx_recipe(rig_with, stack, tmp_path):
    rig, port = rig_with(trusted_proxies=["127.0.0.1"]), free_port()
    recipe = (
        (ROOT / "deploy/nginx.conf")
        .read_text()
        .replace("127.0.0.1:8443", f"127.0.0.1:{rig.port}")
        .replace("listen 443", f"listen 127.0.0.1:{port}")
        .replace("/var/lib/telemammo", str(rig.hub.folder))
    )
    (config := tmp_path / "nginx.conf").write_text(NGINX.format(recipe=recipe))
    folder = tmp_path / "nginx"
    stack.enter_context(
        hospital.running(folder, port, hospital.program("nginx"), "-p", folder, "-c", config, "-e", "stderr")
    )
    rig.url = f"https://127.0.0.1:{port}"
    clinic = rig.clinic()
    case_id = rig.send(clinic, rig.exam(2.0))
    release(rig.reader(), case_id)
    wait_for(lambda: clinic.case(case_id).verdict)
    with Visitor(rig).as_admin() as admin:
        admin.headers["Origin"] = rig.url
        assert admin.submit("users/password", name="Nobody").status_code != 403
        assert "Upload a table in parts" in admin.post("/dashboard/sign-in", content=bytes(2_100_000)).text
        elsewhere = httpx.HTTPTransport(verify=admin.tls, local_address="127.0.0.7")
        with httpx.Client(transport=elsewhere, headers={"X-Forwarded-For": "127.0.0.9"}, timeout=60) as other:
            other.post(f"{rig.url}/dashboard/sign-in", data={"name": "Eve", "password": "a guess"})
        assert "no such user, from 127.0.0.7" in admin.page("audit")


def test_a_hub_works_through_pgbouncer_in_transaction_mode(stack, tmp_path, new_bucket):
    url, port = new_database(), free_port()
    (config := tmp_path / "pgbouncer.ini").write_text(PGBOUNCER.format(url=url, port=port))
    as_user = ["-u", "nobody"] if os.geteuid() == 0 else []
    stack.enter_context(
        hospital.running(tmp_path / "pooler", port, hospital.program("pgbouncer"), *as_user, config)
    )
    settings = HubSettings(database_url=url.set(port=port).render_as_string(False), s3=new_bucket())
    hub = stack.enter_context(Hub(tmp_path / "hub", settings))
    history.log_cases(hub, [(history.enrol(hub, "Ridge"), 1.8e9)])
    (case,) = hub.cases.every_case()
    with ThreadPoolExecutor(6) as threads:
        list(
            threads.map(
                lambda _: hub.cases.record_access(hub.cases.get(case.id).id, "Zoë", "sent"), range(60)
            )
        )
    with hub.database.read() as connection:
        assert sum(event.actor == "Zoë" for event in event_log.read(connection)) == 60


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_is_not_utf_8_is_refused_with_the_remedy(tmp_path, encoding, new_bucket):
    url = new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(InputError, match=f"is in {encoding}.*createdb"):
        Hub(tmp_path, HubSettings(database_url=url.render_as_string(False), s3=new_bucket()))


def test_the_settings_outrank_aws_variables(monkeypatch, new_bucket):
    elsewhere = f"http://127.0.0.1:{free_port()}"
    for name in ("ENDPOINT_URL_S3", "ENDPOINT_URL"):
        monkeypatch.setenv(f"AWS_{name}", elsewhere)
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "BUCKET"):
        monkeypatch.setenv(f"AWS_{name}", "another")
    for name in ("SKIP_SIGNATURE", "VIRTUAL_HOSTED_STYLE_REQUEST"):
        monkeypatch.setenv(f"AWS_{name}", "true")
    bucket = Bucket(S3Settings(**new_bucket()))
    assert bucket.get(bucket.put(b"a layer")) == b"a layer"


def test_a_locked_bucket_takes_writes_and_checks_add_no_versions(new_bucket):
    s3 = new_bucket()

    def ask(query, *options):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{s3['access_key']}:{s3['secret_key']}"]
        empty = ["-H", f"x-amz-content-sha256: {hashlib.sha256().hexdigest()}"]
        address = f"{s3['endpoint']}/{s3['bucket']}{query}"
        return subprocess.check_output(
            ["curl", "-fsS", "--noproxy", "*", *signed, *empty, *options, address], text=True
        )

    ask("", "-X", "PUT", "-H", "x-amz-bucket-object-lock-enabled: true")
    bucket = Bucket(S3Settings(**s3))
    assert bucket.get(bucket.put(b"a layer")) == b"a layer"
    for _ in range(3):
        bucket.check()
    assert ask("?versions=").count("<Version>") == 2


def test_each_write_has_a_checksum_and_a_refused_one_fails_the_check(stack):
    """Against a store that insists on the checksum, as Object Lock does."""

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            digest = hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).digest()
            is_checked = self.headers["x-amz-checksum-sha256"] == base64.b64encode(digest).decode()
            self.do_HEAD(200 if is_checked and server.has_room else 400)

        def do_HEAD(self, status=200):
            self.send_response_only(status)
            self.send_header("ETag", '"1"')
            self.send_header("Content-Length", "0")
            self.end_headers()

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    stack.callback(server.shutdown)
    endpoint = f"http://127.0.0.1:{server.server_port}"
    bucket, server.has_room = (
        Bucket(S3Settings(endpoint=endpoint, bucket="b", access_key="a", secret_key="s")),
        True,
    )
    bucket.check()
    server.has_room = False
    for use in (lambda: bucket.put(b"a layer"), bucket.check):
        with pytest.raises(OSError, match="cannot be used"):
            use()
    server.has_room = True
    bucket.check()


def compose(**variables):
    program = shutil.which("docker-compose") or pytest.skip("docker-compose is not installed")
    command = [
        program,
        "--env-file",
        os.devnull,
        "-f",
        ROOT / "docker-compose.yml",
        "config",
        "--format=json",
    ]
    return subprocess.run(command, env=SECRETS | variables, capture_output=True, text=True)


def test_the_compose_file_is_valid_and_has_no_default_secret(monkeypatch):
    for name in SECRETS:
        assert name in compose(**{name: ""}).stderr
    services = json.loads(compose().stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["hub"]
    for name, value in services["hub"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = HubSettings()
    assert settings.s3.secret_key.get_secret_value() == "two"
    assert {each["target"] for each in services["hub"]["ports"]} == {settings.port, settings.dicom.port, 2762}
    for given, kind in (({}, "volume"), ({"BACKUP_DIR": "/mnt/backup"}, "bind")):
        volumes = json.loads(compose(**given).stdout)["services"]["hub"]["volumes"]
        assert [each["type"] for each in volumes if each["target"] == "/backup"] == [kind]


def test_composes_fsync_step_fails_unless_the_setting_took(stack, tmp_path):
    *shell, script = json.loads(compose().stdout)["services"]["objects-setup"]["entrypoint"]
    weed = shutil.which("weed") or pytest.skip("SeaweedFS is not installed")
    ports = {
        name: free_port()
        for name in ("master", "volume", "filer", "master_grpc", "volume_grpc", "filer_grpc")
    }
    options = [
        f"-{name}.port{more}={ports[name + more.replace('.', '_')]}"
        for name in ("master", "volume", "filer")
        for more in ("", ".grpc")
    ]
    loopback = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command = [weed, "server", "-dir=.", "-filer", *loopback, *options]
    stack.enter_context(hospital.running(tmp_path / "weed", ports["filer"], *command))
    script = script.replace(":9333", f":{ports['master']}.{ports['master_grpc']}")

    def succeeds(script):
        home = os.environ | {"HOME": str(tmp_path)}
        return subprocess.run([*shell, script], env=home, capture_output=True, timeout=120).returncode == 0

    assert not succeeds(script.replace("-apply", "-no-such-option"))
    wait_for(lambda: succeeds(script))
