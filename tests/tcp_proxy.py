"""A TCP proxy between the browser and a local server, which a test can interrupt."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class TcpProxy:
    """Passes connections from `host` on to the server at `target`."""

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.host, self.target = f"127.0.0.1:{self._listener.getsockname()[1]}", None
        self._sockets, self._is_dropping = [], False
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.reset_connections()
        self._listener.close()

    def drop_packets(self):
        """Discard all data without closing any connection."""
        self._is_dropping = True

    def reset_connections(self):
        """Close the existing connections, and forward new ones again."""
        old, self._sockets = self._sockets, []
        for connection in old:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()
        self._is_dropping = False

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", urlsplit(self.target).port))
                self._sockets += client, server
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._forward_bytes, args=ends, daemon=True).start()

    def _forward_bytes(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if not self._is_dropping:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
