import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from nats_servers import free_port
from running_services import eventually

from onrecord.producers import BlockingCitizen, Citizen
from onrecord.rules.errors import BadInput, Conflict, StoreError


async def test_record_returns_with_the_answer_on_disk_while_the_bus_is_down(home, monkeypatch):
    """Callers at once each get their own place, and the defaults apply."""
    monkeypatch.setenv("NATS_URL", f"nats://127.0.0.1:{free_port()}")
    async with Citizen("ada", model="m", temperature=0.2) as ada:
        places = await asyncio.gather(*(ada.record(answer=str(n), context=["c"]) for n in range(40)))
        stored = {entry.id: entry.answer for entry in home.ledger("ada").entries()}
    assert [stored[place.id].answer for place in places] == [str(n) for n in range(40)]
    assert {(each.model, each.temperature) for each in stored.values()} == {("m", 0.2)}
    assert not home.lock("server").in_use()


def test_the_blocking_twin_serves_threads_and_refuses_what_is_wrong(home):
    """A refusal names the field or the id, and later answers go on."""
    with BlockingCitizen("ada") as ada:
        with ThreadPoolExecutor(4) as pool:
            places = list(pool.map(lambda n: ada.record(id=f"a{n}", answer="x", context="c"), range(20)))
        with pytest.raises(Conflict, match="a3"):
            ada.record(id="a3", answer="y", context="c")
        with pytest.raises(BadInput, match="temperature"):
            ada.record(answer="y", context=[], temperature="hot")
        with pytest.raises(BadInput, match="context item 1"):
            ada.record(answer="y", context=[{"id": "m"}])
        assert ada.record(answer="y", context=[], ts="2026-09-29T10:00:00Z", unknown_key=1).seq == 21
    assert sorted(place.seq for place in places) == list(range(1, 21))
    with pytest.raises(StoreError, match="closed"):
        ada.record(answer="y", context=[])


def test_the_relay_publishes_once_the_bus_returns(home, local_server):
    """Rows recorded during an outage are marked sent only after it."""
    local_server.kill()
    with BlockingCitizen("ada") as ada:
        ada.record(answer="x", context=[])
        assert home.ledger("ada").journal.mark().sent == 0
        local_server.start()
        eventually(lambda: home.ledger("ada").journal.mark().sent == 1)
