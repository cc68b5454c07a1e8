import asyncio

from onrecord.producers import Citizen


async def main() -> None:
    async with Citizen("ada", model="brain-7b-v2", channel="dm") as ada:
        memories = [{"id": "m1", "text": "Status: 412 memories stored, 9 clusters."}]
        await ada.record(question="How many dreams have you had?", context=memories, answer="I have had 412 dreams.")


asyncio.run(main())
