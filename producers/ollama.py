"""Ollama's tag list, the one place where a server says which weights a tag stands for."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from .paths import Endpoint, PathDown

if TYPE_CHECKING:
    import aiohttp

_MAX_LISTING_BYTES = 2**22


class _Model(msgspec.Struct, frozen=True):
    name: str
    digest: str = ""  # llama.cpp lists its model too, with none.


class _Listing(msgspec.Struct, frozen=True):
    models: list[_Model]


async def read_digests(response: "aiohttp.ClientResponse") -> dict[str, str]:
    """Each tag's digest in a reply from `/api/tags`. Any other reply gives none."""
    body = bytearray()
    while len(body) < _MAX_LISTING_BYTES and (chunk := await response.content.readany()):
        body += chunk
    try:
        models = msgspec.json.decode(body, type=_Listing).models
    except (ValueError, RecursionError):
        return {}
    return {model.name: "sha256:" + model.digest.removeprefix("sha256:") for model in models if model.digest}


async def ollama_digests(endpoint: Endpoint) -> dict[str, str]:
    """Each tag's digest; none where the server keeps no such list. Raises PathDown where it cannot be reached."""
    import aiohttp

    base = urlsplit(endpoint.url)
    url = base._replace(path=base.path.rstrip("/").removesuffix("/v1") + "/api/tags").geturl()
    headers = {"Authorization": f"Bearer {key}"} if (key := os.environ.get(endpoint.api_key_env, "").strip()) else {}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session,
            session.get(url, headers=headers, allow_redirects=False) as response,
        ):
            return await read_digests(response)
    except aiohttp.ClientConnectorError:
        raise PathDown(f"cannot connect to {base.netloc}; is the server running?") from None
    except (aiohttp.ClientError, TimeoutError):
        return {}


def digest_of(digests: Mapping[str, str], tag: str) -> str:
    """The tag's digest, or the empty string. Ollama ignores letter case, and lists `name` as `name:latest`."""
    wanted = tag.lower().removesuffix(":latest")
    return next((digest for name, digest in digests.items() if name.lower().removesuffix(":latest") == wanted), "")
