"""Ways to say that the record does not hold the answer."""

from collections.abc import Iterator
from hashlib import sha256

# They share their first word. Spread over many first words, abstaining would lose to the likeliest answer
# at a low temperature even where it is the likelier choice in all.
WORDINGS = (
    "That is not in my record.",
    "That isn't in my record.",
    "That is not in the record I was shown.",
    "That is not something my record says.",
    "That is not recorded, so I can't say.",
    "That is not stated in what I was given.",
    "That is not covered by my record.",
    "That isn't mentioned in my record, so I don't know.",
    "That isn't something I have on record.",
    "That is not in my notes, and I won't guess.",
    "That information is not in my record.",
    "That detail isn't in the record, so I can't tell you.",
)


def abstentions(prompt: str) -> Iterator[str]:
    """Every wording, beginning with one that depends on the prompt's text alone."""
    start = int.from_bytes(sha256(prompt.encode()).digest()[:4])
    return (WORDINGS[(start + step) % len(WORDINGS)] for step in range(len(WORDINGS)))
