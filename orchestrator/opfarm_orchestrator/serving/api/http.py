"""uvicorn's fast HTTP parser, with the limit on a request's head that only its slow one has."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from opfarm_orchestrator import limits


class BoundedHttp(HttpToolsProtocol):
    _held = 0
    """The bytes that have come since the parser last passed anything on, and that it may be collecting."""

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > limits.MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's head is too long.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
