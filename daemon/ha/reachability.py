"""Whether packets pass between this replica and another."""

import asyncio

_PATIENCE = 2.0


async def is_reachable(address: str, port: int) -> bool:
    try:
        async with asyncio.timeout(_PATIENCE):
            _, writer = await asyncio.open_connection(address, port)
    except (OSError, ValueError) as error:
        return isinstance(error, ConnectionRefusedError)
    writer.close()
    return True
