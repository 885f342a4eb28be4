"""Calls a replica as a proxy does: offers requests for admission, and polls its readiness."""

import http.client
import json
import socket
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from shardlift.contract.admission import OFFER_HEADER, REQUEST_ID_HEADER, USAGE_PATH

DEPLOYMENT = "team/model"


def offer(*arguments, **options):
    """Offers a request, and returns the response.

    The body is sent only if the replica asks for it, which the response's `invited` records.
    """
    link, invited = send_offer(*arguments, **options)
    answer = http.client.HTTPResponse(link)
    answer.begin()
    answer.invited = invited
    return answer


def send_offer(url, body, deployment=DEPLOYMENT, route="completions", key="none", link=None, id=""):
    """Returns the socket, with the answer unread, and whether the body was asked for."""
    address, content = urlsplit(url), json.dumps(body).encode()
    link = link or socket.create_connection((address.hostname, address.port), timeout=120)
    link.sendall(
        f"POST /v1/{route} HTTP/1.1\r\nHost: replica\r\nContent-Type: application/json\r\n"
        f"Authorization: Bearer {key}\r\n{OFFER_HEADER}: {deployment}\r\n"
        f"{REQUEST_ID_HEADER}: {id}\r\n"
        f"Expect: 100-continue\r\nContent-Length: {len(content)}\r\n\r\n".encode()
    )
    invited = link.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) == b"HTTP/1.1 100"
    if invited:
        link.sendall(content)
    return link, invited


def ask_usage(url, id):
    """Returns an offered request's prompt and completion tokens, once it has finished."""
    while True:
        with urllib.request.urlopen(f"{url}{USAGE_PATH}{id}", timeout=60) as answer:
            if answer.status == 200:
                return counts_in(answer.read())


def counts_in(text):
    usage = json.loads(text)
    return usage["prompt_tokens"], usage["completion_tokens"]


def watch(url, etag=None):
    """Long-polls `url` until its ETag differs from `etag`. Returns the status, body and ETag."""
    request = urllib.request.Request(url, headers={"If-None-Match": etag} if etag else {})
    try:
        answer = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, json.load(answer), answer.headers["ETag"]
