"""Makes uvicorn serve a request as plain HTTP/1.1 if it asks for an unsupported protocol upgrade.

Java's HTTP client sends `Upgrade: h2c` with each request. uvicorn's fast parser, httptools, treats
everything after such headers as another protocol, so the request's body is lost. This module parses
the headers a second time without `Upgrade`. uvicorn's other parser, h11, does not have this
problem, but it takes more time for each token of a stream.

Private uvicorn names, tried on 0.58: `AutoHTTPProtocol`, and `HttpToolsProtocol` with its `parser`,
`url`, `headers` and `_should_upgrade`. If they are missing, uvicorn is left as it is.
"""

from typing import Any


def ignore_unsupported_upgrades() -> None:
    """Replaces uvicorn's HTTP protocol class. Call it before uvicorn loads its configuration."""
    try:
        from uvicorn.protocols.http import auto, httptools_impl
    except ImportError:
        return
    stock = httptools_impl.HttpToolsProtocol
    if getattr(auto, "AutoHTTPProtocol", None) is stock and hasattr(stock, "_should_upgrade"):
        auto.AutoHTTPProtocol = _protocol_class(stock)


def _protocol_class(stock: Any) -> Any:
    import httptools

    class Parser(httptools.HttpRequestParser):
        def __init__(self, protocol: Any) -> None:
            super().__init__(protocol)
            self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            self.protocol = protocol
            self.plain_head: bytes | None = None
            """The request line and headers without `Upgrade`. Set once an upgrade is ignored."""

        def feed_data(self, data: Any) -> None:
            parser = self
            while True:
                try:
                    return httptools.HttpRequestParser.feed_data(parser, data)
                except httptools.HttpParserUpgrade as upgrade:
                    if parser.plain_head is None:
                        raise
                    data = parser.plain_head + data[upgrade.args[0] :]
                    # Use a new parser: after `Connection: close`, the old one would not parse the
                    # headers again.
                    parser = self.protocol.parser = Parser(self.protocol)

    class Protocol(stock):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.parser = Parser(self)

        def on_headers_complete(self) -> None:
            parser = self.parser
            # The parser treats every CONNECT as an upgrade, whatever its headers.
            asks_for_upgrade = parser.should_upgrade() and parser.get_method() != b"CONNECT"
            if asks_for_upgrade and not self._should_upgrade():
                version = parser.get_http_version().encode()
                lines = [b"%b %b HTTP/%b" % (parser.get_method(), self.url, version)]
                lines += [b"%b: %b" % each for each in self.headers if each[0] != b"upgrade"]
                parser.plain_head = b"\r\n".join([*lines, b"", b""])
            else:
                super().on_headers_complete()

        def on_message_complete(self) -> None:
            if self.parser.plain_head is None:
                super().on_message_complete()

    return Protocol
