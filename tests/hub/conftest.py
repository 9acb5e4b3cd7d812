import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.visitors import Visitor


@pytest.fixture
def admin(rig):
    with Visitor(rig).as_admin() as visitor:
        yield visitor


@pytest.fixture
def webhook():
    """Answers with its `statuses` first, then accepts."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not server.statuses:
                server.accepted.append(body)
            self.send_response_only(server.statuses.pop() if server.statuses else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses, server.accepted, server.url = [], [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()
