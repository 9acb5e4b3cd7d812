"""Serving a hub over TLS."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn

from hub.centre import Hub
from hub.server import background
from hub.server.app import create_app
from shared.errors import InputError
from shared.wire.protocol import MAX_CHUNK_BYTES

_FAREWELL_S = 0.25  # for answers that are on their way out


class _Uvicorn(uvicorn.Server):
    """Stops without waiting for long polls, or for idle clients to return TLS's goodbye."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.app.state.notifier.release()  # type: ignore[union-attr]
        asyncio.get_running_loop().call_later(_FAREWELL_S, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class Server:
    """It listens as soon as it is made, so `port` is known even when the system chose it."""

    def __init__(self, hub: Hub, host: str, port: int) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --port."
            ) from error
        self._socket.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )  # acknowledgements are tiny and urgent
        self.port: int = self._socket.getsockname()[1]
        config = uvicorn.Config(
            create_app(hub),
            ssl_certfile=hub.certificate.certificate,
            ssl_keyfile=hub.certificate.key,
            ws="websockets-sansio",
            ws_max_size=MAX_CHUNK_BYTES + 1,
            ws_per_message_deflate=False,
            ws_ping_interval=None,  # the link has its own heartbeat, which a slow line cannot trip
            timeout_keep_alive=60,
            timeout_graceful_shutdown=10,
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=bool(hub.settings.trusted_proxies),
            forwarded_allow_ips=list(map(str, hub.settings.trusted_proxies)),
            server_header=False,
        )
        self._server = _Uvicorn(config)
        self._running = ExitStack()
        try:
            self._running.enter_context(background.running(hub))
        except InputError:
            self._socket.close()
            raise

    def run(self) -> None:
        """Until interrupted."""
        with self._running:
            self._server.run([self._socket])

    @contextmanager
    def in_background(self) -> Iterator["Server"]:
        thread = threading.Thread(target=self.run, name="hub")
        thread.start()
        try:
            while thread.is_alive() and not self._server.started:
                time.sleep(0.01)
            yield self
        finally:
            self._server.should_exit = True
            thread.join()
