"""Reading batches, with the checks that make a message poison."""

from collections.abc import Callable

from .messages import Batch, Event, Poison, decode


def batch_reader(shape: type[Batch[Event]], *, host_token: int | None) -> Callable[[str, bytes], Batch[Event]]:
    """`host_token` is the place, from the subject's end, of the host's name: the server vouches only for that."""

    def read(subject: str, data: bytes) -> Batch[Event]:
        batch = decode(data, shape)
        if host_token is not None and subject.split(".")[host_token] != batch.host:
            raise Poison("wrong_host")
        return batch

    return read
