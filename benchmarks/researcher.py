"""This module does a researcher's heavy operations at the stated limits, and times the raters who answer meanwhile."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import aiohttp

from benchmarks.large_data import fill_with_answers, flat_png, ratings_file, repeat_pairs
from benchmarks.live_site import LiveSite
from benchmarks.simulated_clients import Measured, answering
from evalsite.cli.output import warn
from oracle.core.readers.limits import MAX_PAIRS, MAX_PIXELS
from studies.analysis.reading import MAX_CATEGORIES
from studies.design.settings import MOST_ANSWERS, MOST_PAIRS

ABANDONED, RATED_ITEMS = 8, 100_000


class Researcher:
    """A researcher uses the site over HTTP, with a token for the API and a session for pages."""

    def __init__(self, site: LiveSite) -> None:
        from evalsite.teams import tokens
        from oracle.models import Membership

        self.site, self.token = site, tokens.issue(Membership.objects.get(), "Benchmark")[1]

    async def call(self, method: str, path: str, seconds: float | None = None, **options: Any) -> Any:
        """Make a request, and return its JSON. Any other body is read and dropped."""
        session = aiohttp.ClientSession(
            cookies=self.site.cookies,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=aiohttp.ClientTimeout(total=seconds),
            raise_for_status=True,
        )
        address = self.site.url + (path if path.startswith("/") else f"/api/v1/{path}")
        async with session, session.request(method, address, **options) as reply:
            if reply.content_type == "application/json":
                return await reply.json()
            async for _ in reply.content.iter_any():
                pass
        return None

    async def get(self, *paths: str) -> None:
        for path in paths:
            await self.call("GET", path)

    async def abandon(self, path: str) -> None:
        """Give up on a request several times over, and then wait for it."""
        for _ in range(ABANDONED):
            with suppress(TimeoutError):
                await self.call("GET", path, seconds=0.2)
        await self.get("/health/", path)

    async def upload(self, resource: str, field: str, name: str, data: bytes) -> int:
        form = aiohttp.FormData()
        form.add_field(field, data, filename=name)
        made = await self.call("POST", f"{resource}/", data=form)
        while (job := await self.call("GET", f"jobs/{made['job']['id']}/"))["state"] in ("queued", "running"):
            await asyncio.sleep(0.5)
        if job["error"]:
            raise SystemExit(job["error"])
        return int(made["id"])


def beside_a_researcher(
    site: LiveSite,
    run: Any,
    small: Any,
    link: str,
    share: float,
    seed: int,
    audit: Callable[[Measured], dict[str, Any]],
) -> dict[str, Any]:
    """Grow `run` to `share` of the limit, and put it through every heavy operation while the study at `link` is rated.

    The first row, with no operation, is the baseline.
    """
    from studies.models import Study

    researcher = Researcher(site)
    rows: dict[str, dict[str, Any]] = {}
    call, get = researcher.call, researcher.get

    def beside(title: str, operation: Awaitable[Any]) -> Any:
        async def both() -> Any:
            async with answering(site.url, link, seed + len(rows)) as found:
                began, outcome = time.perf_counter(), await operation
                seconds = round(time.perf_counter() - began, 2)
            worst = round(1000 * max(found.cycles))
            rows[title] = {"seconds": seconds, "worst_ms": worst, "web_process_mb": site.peak_web_mb(), **audit(found)}
            warn(f"{title}: {rows[title]}")
            return outcome

        site.forget_peaks()
        return asyncio.run(both())

    async def report_on_ratings(data: bytes) -> None:
        await get(f"/ratings/{await researcher.upload('rating-sets', 'file', 'ratings.csv', data)}/")

    async def preview(data: bytes) -> None:
        pk = await researcher.upload("image-sets", "uploads", "large.png", data)
        await asyncio.gather(*(get(f"image-sets/{pk}/images/0.jpg") for _ in range(6)))

    repeat_pairs(run, round(share * MAX_PAIRS) - run.pairs.filter(verdict="label_changed").count())
    at, seats = f"runs/{run.pk}/", MOST_ANSWERS // MOST_PAIRS
    beside("Nothing", asyncio.sleep(10))
    beside("A run's findings, abandoned eight times", researcher.abandon(f"{at}report/"))
    beside("The list of runs, at first", get("/runs/"))
    beside("The list of runs", get("/runs/"))
    beside("A run's page", get(f"/{at}"))
    beside("A run's pairs as CSV", get(f"{at}pairs.csv"))
    beside("A run's diagnosis", get(f"/{at}report/"))
    beside("A comparison", get(f"/runs/compare/?run={run.pk}&run={small.pk}"))
    beside("A new threshold", call("POST", f"{at}threshold/", json={"threshold": 0.7}))

    design = {"sample": {"pairs": round(share * MOST_PAIRS)}, "task": {"raters_per_pair": seats}}
    draft = beside("Drafting", call("POST", "studies/", json={"runs": [run.pk], "design": design}))["id"]
    beside("A draft's plan", get(f"/studies/{draft}/", f"studies/{draft}/plan/"))
    copy = beside("Copying", call("POST", f"studies/{draft}/copy/"))["id"]
    fill_with_answers(Study.objects.get(pk=draft), seed)
    beside("A study's progress and raters", get("/", "/studies/", f"/studies/{draft}/", f"/studies/{draft}/raters/"))
    beside("A study's report", get(f"/studies/{draft}/report/"))
    beside("A study's archive", get(f"studies/{draft}/files/report.zip"))
    beside("Deleting a study with its answers", call("DELETE", f"studies/{draft}/"))
    beside("Opening", call("POST", f"studies/{copy}/open/"))
    fewer = {"design": {"task": {"raters_per_pair": seats // 2}}}
    beside("Halving the raters for each pair", call("PATCH", f"studies/{copy}/", json=fewer))
    beside("Deleting a study", call("DELETE", f"studies/{copy}/"))
    beside("Deleting a run", call("DELETE", at))
    beside("A ratings file's report", report_on_ratings(ratings_file(round(share * RATED_ITEMS), MAX_CATEGORIES, seed)))
    beside("An image's previews", preview(flat_png(round(share * MAX_PIXELS))))
    return {
        **{name: max(row[name] for row in rows.values()) for name in ("worst_ms", "web_process_mb")},
        **{name: sum(row[name] for row in rows.values()) for name in ("errors", "answers_lost", "items_overfilled")},
        "operations": rows,
    }
