"""How much a pull will download, which no engine tells beforehand. Asked with no credentials."""

import ipaddress
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

MOST_ASKED = 8  # Docker Hub counts each manifest against its limit on pulls
_MANIFESTS = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1", "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2", "docker.distribution.manifest.v2",
    )
)  # fmt: skip


def full_name(name: str) -> str:
    """As Docker reads it. Podman would ask which registry is meant."""
    first, slash, _ = name.partition("/")
    if slash and (first == "localhost" or re.search("[.:]", first)):
        return name
    return f"docker.io/{name if slash else f'library/{name}'}"


def download_size(images: Mapping[str, Sequence[str]]) -> str:
    """In words, each image in the first of its platforms that exists. A shared layer counts once."""
    names = sorted(images)
    asked = names[:: -(-len(names) // MOST_ASKED)]
    with ThreadPoolExecutor(MOST_ASKED) as pool:
        known = list(filter(None, pool.map(lambda name: _layers(name, images[name]), asked)))
    if not known:
        return "the registry does not say how many gigabytes"
    uses = Counter(layer for layers in known for layer in layers)
    total = sum(size * (len(names) / len(known) if count == 1 else 1) for (_, size), count in uses.items())
    return f"{'up to' if len(known) == len(names) else 'about'} {max(total / 1e9, 0.01):,.2f} GB to download"


def _layers(name: str, platforms: Sequence[str]) -> set[tuple[str, int]]:
    host, _, rest = full_name(name).partition("/")
    tagged, _, digest = rest.partition("@")
    path, _, tag = tagged.partition(":")
    host = "registry-1.docker.io" if host == "docker.io" else host
    url = f"{'http' if _is_loopback(host) else 'https'}://{host}/v2/{path}/manifests/"
    headers = {"Accept": _MANIFESTS}
    with suppress(OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError):
        manifest = _get(url + (digest or tag or "latest"), headers)
        if "manifests" in manifest:
            offered = {"{os}/{architecture}".format(**one["platform"]): one for one in manifest["manifests"]}
            manifest = _get(url + [offered[p] for p in platforms if p in offered][0]["digest"], headers)
        return {(layer["digest"], int(layer["size"])) for layer in manifest["layers"]}
    return set()


def _is_loopback(host: str) -> bool:
    name = urlsplit(f"//{host}").hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"


def _get(url: str, headers: dict[str, str]) -> Any:
    """A registry that wants a token says where anyone can get one. It is kept in `headers`."""
    try:
        return _json(url, headers)
    except HTTPError as refusal:
        challenge = dict(re.findall(r'(\w+)="([^"]*)"', refusal.headers.get("WWW-Authenticate", "")))
        realm = challenge.pop("realm", "")
        if refusal.code != 401 or not realm.startswith(("https://", f"http://{urlsplit(url).netloc}/")):
            raise
    granted = _json(f"{realm}?{urlencode(challenge)}", {})
    headers["Authorization"] = f"Bearer {granted.get('token') or granted['access_token']}"
    return _json(url, headers)


def _json(url: str, headers: dict[str, str]) -> Any:
    with urlopen(Request(url, headers=headers), timeout=10) as reply:
        return json.loads(reply.read(4 << 20))
