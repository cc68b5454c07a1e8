"""The three ways to reach a model, what is put to one, and how that can fail."""

import ipaddress
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ..rules.errors import BadInput, OnrecordError
from ..rules.fingerprints import QUESTION_HEADING, RECORD_HEADING
from ..rules.record import Passage


class Endpoint(msgspec.Struct, frozen=True, tag="endpoint", tag_field="type", forbid_unknown_fields=True):
    """An OpenAI-compatible server. `url` is its base URL, as a rule ending in `/v1`."""

    url: str
    model: str
    system: str = ""  # Put before a question and its record; stored messages are sent without it.
    api_key_env: str = "OPENAI_API_KEY"
    max_tokens: int | None = None
    params: dict[str, Any] = {}  # Further fields of each request, which an ask's own outrank.

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise BadInput("the URL's host or port cannot be read; give one like http://127.0.0.1:11434/v1") from None
        if not usable:
            raise BadInput("the URL must begin with http:// or https://, like http://127.0.0.1:11434/v1")
        if parts.username or parts.password:
            raise BadInput(f"the URL holds credentials; put the API key in {self.api_key_env} instead")

    @property
    def on_this_host(self) -> bool:
        """True only for a loopback address or `localhost`: any other name could resolve to anywhere."""
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


class Kannaka(msgspec.Struct, frozen=True, tag="kannaka", tag_field="type", forbid_unknown_fields=True):
    """An agent behind Kannaka's `swarm serve`. It chooses its own temperature."""

    agent: str
    nats_url: str = ""  # By default NATS_URL.
    sender: str = "probe-onrecord"  # The prefix `probe-` marks the ask in Kannaka's log.

    def __post_init__(self) -> None:
        if not self.agent or any(char.isspace() or char in "*>" for char in self.agent) or len(self.agent) > 256:
            raise BadInput("a Kannaka agent id has 1 to 256 characters, and no space, * or >")


class Command(msgspec.Struct, frozen=True, tag="command", tag_field="type", forbid_unknown_fields=True):
    """A program, run once an ask with no shell, that reads the prompt and prints the answer."""

    argv: tuple[str, ...]
    model: str = ""

    def __post_init__(self) -> None:
        if not self.argv:
            raise BadInput("the command is empty")


ServePath = Endpoint | Kannaka | Command


class Ask(msgspec.Struct, frozen=True):
    """A question and its record. An endpoint is sent `messages` and `params` instead, where they are given."""

    question: str
    context: tuple[Passage, ...] = ()
    temperature: float | None = None
    messages: list[dict[str, Any]] | None = None
    params: dict[str, Any] | None = None

    @property
    def text(self) -> str:
        if not self.context:
            return self.question
        record = "\n".join(passage.text for passage in self.context)
        return f"{RECORD_HEADING}\n{record}\n\n{QUESTION_HEADING} {self.question}"


class Reply(msgspec.Struct, frozen=True):
    text: str
    model: str = ""  # As the server names it, if it does.
    cut_off: bool = False  # It ended at the token limit.


class AskFailed(OnrecordError):
    """This ask got no answer; another may. The message never quotes the server, which could quote the prompt."""


class PathDown(AskFailed):
    """The path cannot be reached or refuses this client, so no other ask would fare better."""


class TryAgain(Exception):
    """A failure that may pass. The client raises `failure` once its retries are spent."""

    def __init__(self, failure: AskFailed) -> None:
        self.failure = failure


class RateLimited(Exception):
    def __init__(self, retry_after: float | None = None) -> None:
        self.retry_after = retry_after


MAX_REPLY_BYTES = 16 * 2**20
