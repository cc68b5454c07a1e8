"""Where the bus is, and how to sign in to it."""

import os
import re

import msgspec

from ..rules.errors import BadInput
from .subjects import DEFAULT_PREFIX

_ENVIRONMENT = {
    "url": "NATS_URL",
    "user": "NATS_USER",
    "password": "NATS_PASSWORD",
    "credentials": "NATS_CREDS",
    "tls_ca": "NATS_CA",
    "tls_cert": "NATS_CERT",
    "tls_key": "NATS_KEY",
    "prefix": "ONRECORD_PREFIX",
    "replicas": "ONRECORD_REPLICAS",
}


class Address(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`url` may list a cluster's servers, with commas between them. `credentials` and the TLS fields are paths."""

    url: str = ""
    user: str = ""
    password: str = ""
    credentials: str = ""
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    prefix: str = DEFAULT_PREFIX
    replicas: int = 1

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", self.prefix, re.ASCII):
            raise BadInput(f"the subject prefix {self.prefix!r} may hold only letters, digits, '_', '-' and dots")

    def __repr__(self) -> str:
        """The servers, without any secret that the URL holds."""
        return ",".join(re.sub(r"(^|//)[^/]*@", r"\1", server) for server in self.servers)

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.url.split(",") if server.strip()]

    def with_environment(self) -> "Address":
        given = {field: value for field, name in _ENVIRONMENT.items() if (value := os.environ.get(name))}
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | given, Address, strict=False)
        except msgspec.ValidationError:
            raise BadInput("ONRECORD_REPLICAS must be a whole number") from None
