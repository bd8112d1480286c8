"""A network between a browser and the app that can really be cut. A browser's offline mode only pretends."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Network:
    """Relays a loopback port to `url`. While it `is_cut`, it relays nothing and drops every connection."""

    def __init__(self, url):
        self._app = ("127.0.0.1", urlsplit(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        self.is_cut = False
        # Requests are swallowed, and nothing says so.
        self.hangs = False
        self.swallowed_drafts = 0
        # Requests arrive, and their replies are lost.
        self.loses_replies = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.is_cut = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                browser, _ = self._listener.accept()
                app = socket.create_connection(self._app)
                for ends in ((browser, app, False), (app, browser, True)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target, is_reply):
        with suppress(OSError):
            while (data := source.recv(65536)) and not (self.is_cut or (is_reply and self.loses_replies)):
                if self.hangs:
                    self.swallowed_drafts += data.count(b"act/keep_draft")
                else:
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()
