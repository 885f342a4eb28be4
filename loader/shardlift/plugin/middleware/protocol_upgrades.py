"""Makes uvicorn answer, in HTTP/1.1, a request that offers an upgrade which it does not take.

Java's client offers `Upgrade: h2c` with each request. uvicorn's fast parser, httptools, treats
all that follows such a head as another protocol, so the request's body is lost. Here the head is
parsed a second time without the offer. uvicorn's other parser, h11, needs no such help, but it
takes more time for each token of a stream.

Private uvicorn names, tried on 0.58: `AutoHTTPProtocol`, and `HttpToolsProtocol` with its `parser`,
`url`, `headers` and `_should_upgrade`. Without them, uvicorn is left as it is.
"""

from typing import Any


def ignore_unsupported_upgrades() -> None:
    """Call it before uvicorn loads its configuration."""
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
            """Set while this parser is at the end of a head whose offer is to be ignored."""

        def feed_data(self, data: Any) -> None:
            parser = self
            while True:
                try:
                    return httptools.HttpRequestParser.feed_data(parser, data)
                except httptools.HttpParserUpgrade as upgrade:
                    if parser.plain_head is None:
                        raise
                    data = parser.plain_head + data[upgrade.args[0] :]
                    # After `Connection: close`, the old parser would read no second head.
                    parser = self.protocol.parser = Parser(self.protocol)

    class Protocol(stock):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.parser = Parser(self)

        def on_headers_complete(self) -> None:
            parser = self.parser
            # The parser takes every CONNECT for an upgrade, whatever its headers.
            is_offer = parser.should_upgrade() and parser.get_method() != b"CONNECT"
            if is_offer and not self._should_upgrade():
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
