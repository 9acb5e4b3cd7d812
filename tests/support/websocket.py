"""A WebSocket for a test to drive a step at a time.

websockets' own threaded client reads and writes one TLS socket at once, and now and then hangs.
"""

import asyncio

from websockets.asyncio.client import connect


class Socket:
    def __init__(self, url, **options):
        async def dial():
            return await connect(url, proxy=None, open_timeout=60, **options)

        self._loop = asyncio.new_event_loop()
        try:
            self._socket = self._loop.run_until_complete(dial())
        except Exception:
            self._loop.close()
            raise

    def send(self, data):
        self._loop.run_until_complete(self._socket.send(data))

    def recv(self, timeout_s):
        return self._loop.run_until_complete(asyncio.wait_for(self._socket.recv(), timeout_s))

    def close(self):
        if not self._loop.is_closed():
            self._loop.run_until_complete(self._socket.close())
            self._loop.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
