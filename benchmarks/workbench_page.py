"""This module times the workbench page in Chromium, for `benchmarks.one_pixel --page`.

Plotly's parallel coordinates are the baseline for brushing.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as plotly
from playwright.sync_api import Page, sync_playwright

from benchmarks.chromium import launch_chromium
from benchmarks.live_site import live_site, start_run_on_photographs

MOVES, ATTACKS = 60, 10
PAINTED = "() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
TIME_MOVES = f"""() => {{
    window.moves = [];
    const painted = {PAINTED};
    const time = ({{ timeStamp }}) => painted().then(() => moves.push(performance.now() - timeStamp));
    addEventListener("pointermove", time, true);
}}"""
FIRST_RESULT = """async () => {
    const [began, before] = [performance.now(), location.search];
    document.getElementById("launch").click();
    const says = (id, words) => document.getElementById(id).textContent.includes(words);
    const isDrawn = () => location.search !== before && says("standing", "1 finished")
        && says("attacked-caption", "uccess");
    await new Promise(requestAnimationFrame);
    for (let frames = 0; frames < 2; frames += isDrawn()) await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""


def time_the_page(data: Path) -> dict[str, Any]:
    with live_site() as site, sync_playwright() as playwright:
        from django.core.files.base import ContentFile

        from oracle.core.workbench.settings import TreeSettings
        from oracle.inputs.image_sets import create_dataset
        from oracle.platform.jobs import queue
        from oracle.workbench.benches import create_bench, rows_of

        files = [
            ContentFile(path.read_bytes(), path.name)
            for path in (data.iterdir() if data.is_dir() else [data])
            if path.is_file()
        ]
        dataset = site.wait_for(create_dataset(name="Images", files=files, user=None))
        bench = site.wait_for(create_bench(dataset=dataset, model=TreeSettings(), with_training_images=True))
        browser = launch_chromium(playwright)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.context.add_cookies(
            [{"name": name, "value": value, "url": site.url} for name, value in site.cookies.items()]
        )
        page.goto(site.url + bench.get_absolute_url())
        page.locator("[data-ready]").wait_for()
        ours = _brush(page, '[data-axis="2"]')

        theirs = browser.new_page(viewport={"width": 1440, "height": 900})
        lines = plotly.Parcoords(dimensions=[{"values": column} for column in rows_of(bench)["features"]])
        theirs.set_content(plotly.Figure(lines, {"width": 760, "height": 520}).to_html(), timeout=120_000)
        baseline = _brush(theirs, ".axis-brush .background >> nth=2")
        theirs.close()

        run = start_run_on_photographs(site, None, pairs=20_000)
        while not run.pairs.exists():
            time.sleep(0.2)
        waits = []
        for attack in range(ATTACKS):
            page.locator("#browser button").nth(attack).click()
            page.wait_for_timeout(500)
            waits.append(round(page.evaluate(FIRST_RESULT)))
        queue.cancel(run.job)
        return {
            "rows": bench.facts["images"],
            "brush_ms": ours,
            "plotly_brush_ms": baseline,
            "first_result_during_a_run_ms": {"median": float(np.median(waits)), "slowest": max(waits)},
        }


def _brush(page: Page, axis: str) -> dict[str, float]:
    """Drag down an axis, and measure the milliseconds from each move to its painted frame, by the page's own clock."""
    page.locator(axis).scroll_into_view_if_needed()
    page.wait_for_timeout(3000)
    box: Any = page.locator(axis).bounding_box()
    x = box["x"] + box["width"] / 2
    page.mouse.move(x, box["y"] + 12)
    page.mouse.down()
    page.evaluate(TIME_MOVES)
    for move in range(1, MOVES + 1):
        page.mouse.move(x, box["y"] + 12 + move * (box["height"] - 24) / MOVES)
        page.evaluate(PAINTED)
    times = page.evaluate("moves")
    page.mouse.up()
    page.keyboard.press("Escape")
    return {"median": round(float(np.median(times)), 1), "p95": round(float(np.percentile(times, 95)), 1)}
