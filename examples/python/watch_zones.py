"""Prints each zone's changes: python watch_zones.py kafka:9092"""

import asyncio
import sys

from zonewatch.subscriber import PARTITION_TOPIC, subscribe


async def main(bootstrap: str) -> None:
    async for event in subscribe(bootstrap, topics=[PARTITION_TOPIC]):
        if event.scope == "zone":
            print(f"{event.cluster}/{event.subject} {event.state}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
