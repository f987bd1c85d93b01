"""The loopback HTTP server from which a page gets its files and pulls its work."""

import secrets
import socket
import socketserver
import sys
import threading
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path, PurePosixPath
from queue import Empty, SimpleQueue
from urllib.parse import unquote

from opfarm_worker.browser import wire

PAGE = Path(__file__).with_name("page")
HEADERS = {
    # Isolation gives a page SharedArrayBuffer, which threaded wasm needs.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    # A library may compile code, but may fetch only what it was shipped with.
    "Content-Security-Policy": "default-src 'self' blob: data: 'unsafe-eval'; frame-ancestors 'self'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".mjs": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".wasm": "application/wasm",
}
_POLL_SECONDS = 20.0
_MAX_LOG_BYTES = 2**14


def media_type(name: str) -> str:
    return _TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")


@dataclass
class Frame:
    """The line to one iframe. Each of its requests carries a reply, and is answered with the next order."""

    number: int
    orders: SimpleQueue[bytes | None] = field(default_factory=SimpleQueue)
    replies: SimpleQueue[bytes] = field(default_factory=SimpleQueue)
    handed: int = 0
    answered: int = 0
    requests: threading.Lock = field(default_factory=threading.Lock)
    """Held while a request is served."""

    @property
    def page(self) -> str:
        return f"frame.html?{self.number}"


class Site(socketserver.ThreadingTCPServer):
    """Every path starts with a secret, since other users and other pages can reach loopback too."""

    daemon_threads = True
    request_queue_size = 32

    def __init__(self, script: Path | None = None, library: Path | None = None) -> None:
        self.script = script
        self._library = zipfile.ZipFile(library) if library else None
        self.library_files = self._library.namelist() if self._library else []
        super().__init__(("127.0.0.1", 0), _Handler)
        self.secret = secrets.token_urlsafe(18)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/"
        self.frame = Frame(0)
        self.shown: SimpleQueue[str] = SimpleQueue()
        """The frames that `page/tab.js` is to show."""
        self.tab_opened = threading.Event()
        self.tab_closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.1,), name="site", daemon=True).start()

    def new_frame(self) -> Frame:
        old, self.frame = self.frame, Frame(self.frame.number + 1)
        old.orders.put(None)
        return self.frame

    def file(self, path: str) -> bytes | None:
        folder, _, name = path.partition("/")
        if folder == "library" and self._library:
            return self._library.read(name) if name in self.library_files else None
        if folder == "backend" and self.script:
            files = {file.name: file for file in self.script.parent.glob("*.js")}
        else:
            files, name = {file.name: file for file in PAGE.iterdir()}, path
        return files[name].read_bytes() if name in files else None

    def close(self) -> None:
        self.new_frame()
        self.shutdown()
        self.server_close()
        if self._library:
            self._library.close()


class _Handler(BaseHTTPRequestHandler):
    server: Site
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        path, _ = self._place()
        if path == "lifeline":
            self._hold()
        elif (content := self.server.file(path)) is None:
            self._send(HTTPStatus.NOT_FOUND)
        else:
            self._send(HTTPStatus.OK, content, media_type(path), cache="private, max-age=86400")

    def do_POST(self) -> None:
        path, query = self._place()
        length = self.headers.get("Content-Length", "0")
        limit = {"exchange": wire.MAX_BYTES, "log": _MAX_LOG_BYTES, "next-frame": 0}.get(path)
        try:
            if limit is None:
                self._refuse(HTTPStatus.NOT_FOUND)
            elif not length.isdecimal() or int(length) > limit:
                self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            elif path == "exchange":
                self._exchange(query, int(length))
            elif path == "next-frame":
                self._send(HTTPStatus.OK, self.server.shown.get(timeout=_POLL_SECONDS).encode())
            else:
                print(self._body(int(length)).decode(errors="replace"), file=sys.stderr)
                self._send(HTTPStatus.NO_CONTENT)
        except Empty:
            self._send(HTTPStatus.NO_CONTENT)

    def _exchange(self, query: str, length: int) -> None:
        """The query counts the orders so far. Browsers repeat a request whose connection broke, and a
        repeated reply must not pass for the next case's.
        """
        frame = self.server.frame
        number, _, count = query.partition("-")
        if number != str(frame.number):
            return self._refuse(HTTPStatus.GONE)
        with frame.requests:
            if count != str(frame.handed) or frame.answered + bool(length) != frame.handed:
                return self._refuse(HTTPStatus.CONFLICT)
            if length:
                frame.replies.put(self._body(length))
                frame.answered += 1
            order = frame.orders.get(timeout=_POLL_SECONDS)
            frame.handed += 1
        return self._send(HTTPStatus.OK, order) if order else self._refuse(HTTPStatus.GONE)

    def _body(self, length: int) -> bytes:
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        return body

    def _refuse(self, status: HTTPStatus) -> None:
        self.close_connection = True  # its body may be unread
        self._send(status)

    def _hold(self) -> None:
        """Never answers. The browser drops the connection at the moment that the tab dies."""
        self.close_connection = True
        self.server.tab_opened.set()
        with suppress(OSError):
            self.connection.recv(1, socket.MSG_PEEK)
        self.server.tab_closed.set()

    def _place(self) -> tuple[str, str]:
        path, _, query = self.path.partition("?")
        secret, _, rest = path.removeprefix("/").partition("/")
        known = secrets.compare_digest(secret.encode(), self.server.secret.encode())
        return unquote(rest) if known else "", query

    def _send(
        self, status: HTTPStatus, body: bytes = b"", kind: str = media_type(""), cache: str = "no-store"
    ) -> None:
        self.send_response_only(status)
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": cache}
        if self.close_connection:
            headers["Connection"] = "close"
        for name, value in (HEADERS | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
