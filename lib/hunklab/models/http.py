"""Connections to a server. aiohttp is imported on first use, since planning from stored pins needs none."""

import asyncio
import ipaddress
import json
import os
import re
import ssl
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from hunklab.errors import HunklabError
from hunklab.machine import allow_open_files

if TYPE_CHECKING:
    import aiohttp

CONNECT_S = 30


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith(".local")


def open_session(url: str, key: str) -> "aiohttp.ClientSession":
    """It sends no credential but `key`. Pass `allow_redirects=False` with each request."""
    import aiohttp

    allow_open_files()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=_authorities() if url.startswith("https") else True),
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=_proxy(url),
    )


def _authorities() -> ssl.SSLContext:
    import certifi

    context, named = ssl.create_default_context(), os.environ.get("SSL_CERT_FILE")
    try:
        context.load_verify_locations(named or certifi.where())
    except OSError as error:
        raise HunklabError(f"SSL_CERT_FILE names {named}, which gives no certificates: {error}") from None
    return context


def _proxy(url: str) -> str | None:
    """Not aiohttp's `trust_env`, which looks again for each request, and sends what ~/.netrc holds."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if is_local(url) or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme) or getproxies().get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def describe(error: Exception) -> str:
    """What went wrong with a connection, without a proxy's password."""
    said = re.sub(r"//[^/\s]*@", "//", f"{type(error).__name__}: {error}").rstrip(".: ")
    untrusted = isinstance(error, ssl.CertificateError)
    return f"{said}. To trust its authority, name it in SSL_CERT_FILE." if untrusted else f"{said}."


def fetch(url: str, body: Any = None, key: str = "", timeout_s: float = 20) -> tuple[int, Any]:
    """The status and the JSON, or else the text, of a GET, or a POST of `body`. Raises ConnectionError."""
    import aiohttp

    async def exchange() -> tuple[int, Any]:
        method = "GET" if body is None else "POST"
        async with (
            asyncio.timeout(timeout_s),
            open_session(url, key) as session,
            session.request(method, url, json=body, allow_redirects=False) as response,
        ):
            text = await response.text(errors="replace")
        try:
            return response.status, json.loads(text)
        except (ValueError, RecursionError):
            return response.status, text

    def run() -> None:
        try:
            answer.set_result(asyncio.run(exchange()))
        except (aiohttp.ClientError, OSError) as error:
            answer.set_exception(ConnectionError(describe(error)))
        except Exception as error:
            answer.set_exception(error)

    # A notebook's thread runs a loop already. A daemon, so that Ctrl-C does not wait for a model to load.
    answer: Future[tuple[int, Any]] = Future()
    threading.Thread(target=run, daemon=True).start()
    return answer.result()
