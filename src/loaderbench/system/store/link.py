"""This program relays TCP to the server as a distant network would, and counts what passes.

    python -m loaderbench.system.store.link PORT SERVER_PORT LATENCY_MS MB_PER_S COUNTERS

A request begins when a client speaks after the server has, as S3 clients wait for each answer.
It is held back by the latency, and its answer is paced to the bandwidth of one connection.
"""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from loaderbench.system.ports import LOOPBACK

CHUNK = 2**20


@dataclass
class Connection:
    latency_s: float
    bytes_per_s: float
    counters: np.ndarray
    answered: bool = True
    free_at: float = 0
    """By this time, all that the server has sent so far would have crossed the link."""

    async def ask(self, client: asyncio.StreamReader, server: asyncio.StreamWriter) -> None:
        while chunk := await client.read(CHUNK):
            if self.answered:
                self.answered, self.free_at = False, 0
                self.counters[0] += 1
                await asyncio.sleep(self.latency_s)
            server.write(chunk)
            await server.drain()

    async def answer(self, server: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        while chunk := await server.read(CHUNK):
            self.counters[1] += len(chunk)
            if self.bytes_per_s:
                self.free_at = (self.free_at or time.monotonic()) + len(chunk) / self.bytes_per_s
                await asyncio.sleep(self.free_at - time.monotonic())
            self.answered = True
            client.write(chunk)
            await client.drain()


async def serve(port: str, server_port: str, latency_ms: str, mb_per_s: str, file: str) -> None:
    counters = np.memmap(file, np.int64, "r+")

    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        link = Connection(float(latency_ms) / 1000, float(mb_per_s) * 1e6, counters)
        from_server, to_server = await asyncio.open_connection(LOOPBACK, server_port, limit=CHUNK)
        ways = [
            asyncio.create_task(link.ask(from_client, to_server)),
            asyncio.create_task(link.answer(from_server, to_client)),
        ]
        await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
        for way, writer in zip(ways, (to_server, to_client), strict=True):
            way.cancel()
            with suppress(OSError, asyncio.CancelledError):
                await way
            writer.close()

    listener = await asyncio.start_server(relay, LOOPBACK, int(port), backlog=4096)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
