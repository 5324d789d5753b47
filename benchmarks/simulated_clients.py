"""This module simulates raters who make the same requests as the rating page, each on their own connection."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import aiohttp

THINK_SECONDS, ARRIVALS_A_SECOND, WARM_UP_CYCLES, FEW_RATERS = 3, 15, 30, 5
TIMEOUT = aiohttp.ClientTimeout(total=30)
WITH_PICTURES = {"Accept": "multipart/form-data, application/json"}


@dataclass
class Measured:
    cycles: list[float] = field(default_factory=list)  # all in seconds
    answers: list[float] = field(default_factory=list)
    empty: list[float] = field(default_factory=list)
    acknowledged: set[tuple[str, int, str]] = field(default_factory=set)
    errors: int = 0


@dataclass
class _Rater:
    session: aiohttp.ClientSession
    found: Measured
    rng: random.Random
    url: str = ""
    step: dict[str, Any] = field(default_factory=dict)
    sent: set[int] = field(default_factory=set)  # the trials whose pictures have arrived

    async def join(self, site: str, link: str) -> None:
        async with self.session.post(f"{site}/join/{link}/", data={"agree": "yes"}) as page:
            await page.read()
            self.url = str(page.url)
        await self._post("begin/", {})
        await self._fetch_pictures()

    async def answer(self) -> float:
        """Answer a trial and fetch the next pictures. Return the seconds that the answer alone took."""
        began, number, response = time.perf_counter(), self.step["trials"][0]["number"], self.rng.choice(["yes", "no"])
        reported = {"response_ms": 2000, "viewport_width": 1280, "viewport_height": 800, "pixel_ratio": 1}
        async with self.session.post(
            f"{self.url}{number}/answer/", json={"response": response, **reported}, headers=WITH_PICTURES
        ) as reply:
            body = await reply.read()
        self.step = json.loads(reply.headers.get("Sightjury-Step") or body)
        if "Sightjury-Step" in reply.headers:
            self.sent.add(self.step["trials"][1]["number"])
        took = time.perf_counter() - began
        self.found.acknowledged.add((self.url.split("/")[-2], number, response))
        if self.step["status"] == "break":
            await self._post("break/", {"go_on": True})
        await self._fetch_pictures()
        return took

    async def _post(self, path: str, body: dict[str, Any]) -> None:
        async with self.session.post(self.url + path, json=body) as reply:
            self.step = await reply.json()

    async def _fetch_pictures(self) -> None:
        for trial in self.step["trials"]:
            if trial["number"] not in self.sent:
                async with self.session.get(f"{self.url}{trial['number']}/pictures/") as reply:
                    await reply.read()
                self.sent.add(trial["number"])


def _session(**options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(raise_for_status=True, timeout=TIMEOUT, **options)


async def one_client(site: str, link: str, cycles: int, seed: int) -> Measured:
    found = Measured()
    async with _session(cookie_jar=aiohttp.DummyCookieJar()) as session:
        rater = _Rater(session, found, random.Random(seed))
        await rater.join(site, link)
        for cycle in range(WARM_UP_CYCLES + cycles):
            began = time.perf_counter()
            answered = await rater.answer()
            ended = time.perf_counter()
            async with session.get(f"{site}/health/") as reply:
                await reply.read()
            if cycle >= WARM_UP_CYCLES:
                found.cycles.append(ended - began)
                found.answers.append(answered)
                found.empty.append(time.perf_counter() - ended)
    return found


@asynccontextmanager
async def answering(site: str, link: str, seed: int) -> AsyncIterator[Measured]:
    """Keep a few new raters answering, several times a second each, for as long as the block lasts."""
    found, is_over = Measured(), asyncio.Event()

    async def keep_answering(rater: _Rater) -> None:
        while not (is_over.is_set() and found.cycles):
            began = time.perf_counter()
            await rater.answer()
            found.cycles.append(time.perf_counter() - began)
            await asyncio.sleep(rater.rng.uniform(0.2, 0.6))

    async with _session(cookie_jar=aiohttp.DummyCookieJar()) as session:
        raters = [_Rater(session, found, random.Random(f"{seed} {number}")) for number in range(FEW_RATERS)]
        for rater in raters:
            await rater.join(site, link)
        running = asyncio.gather(*map(keep_answering, raters), return_exceptions=True)
        try:
            yield found
        finally:
            is_over.set()
            found.errors = sum(outcome is not None for outcome in await running)


async def crowd(
    site: str, link: str, raters: int, seconds: float, seed: int, watcher: tuple[dict[str, str], int] | None
) -> Measured:
    """Run many raters at once, and optionally a researcher who watches the study's page.

    A cycle is timed from when it was due, so a server that falls behind cannot reduce its own load.
    """
    found, start = Measured(), time.perf_counter()
    measured_from = start + raters / ARRIVALS_A_SECOND + 2 * THINK_SECONDS
    end = measured_from + seconds

    async def take_part(rng: random.Random) -> None:
        due = rng.uniform(start, measured_from - 2 * THINK_SECONDS)
        await asyncio.sleep(due - time.perf_counter())
        async with _session(cookie_jar=aiohttp.DummyCookieJar()) as session:
            rater = _Rater(session, found, rng)
            await rater.join(site, link)
            while (
                due := due + THINK_SECONDS * rng.uniform(0.8, 1.2)
            ) < end and time.perf_counter() < end + TIMEOUT.total:  # type: ignore[operator]
                await asyncio.sleep(due - time.perf_counter())
                await rater.answer()
                if due >= measured_from:
                    found.cycles.append(time.perf_counter() - due)

    async def watch(cookies: dict[str, str], path: str, every: float) -> None:
        async with _session(cookies=cookies, headers={"HX-Request": "true", "HX-Target": "pulse"}) as session:
            while time.perf_counter() < end:
                async with session.get(site + path) as reply:
                    await reply.read()
                await asyncio.sleep(every)

    tasks = [take_part(random.Random(f"{seed} {number}")) for number in range(raters)]
    if watcher:
        cookies, study = watcher
        tasks += [watch(cookies, f"/studies/{study}/", 3), watch(cookies, f"/studies/{study}/curve/", 15)]
    found.errors = sum(outcome is not None for outcome in await asyncio.gather(*tasks, return_exceptions=True))
    return found
