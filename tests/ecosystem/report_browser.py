"""Open a report in Chromium, use it, and print what was seen: `report_browser.py PAGE [FOLDER]`.

It runs in an environment that has Playwright. With a folder, it leaves screenshots there.
"""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
WIDTHS = {"desktop": 1280, "phone": 360}
LOOKS = """() => ({
    background: getComputedStyle(document.body).backgroundColor,
    chart_text: getComputedStyle(document.querySelector("svg text")).fill,
    overflow: document.documentElement.scrollWidth - innerWidth,
    charts: [...document.querySelectorAll("svg")].filter((svg) => svg.clientWidth).length,
    smallest_chart_text: Math.min(...[...document.querySelectorAll("svg text")]
        .map((text) => text.getBoundingClientRect().height).filter(Boolean)),
})"""


def tab_to(page, selector):
    for _ in range(300):
        page.keyboard.press("Tab")
        if page.locator(selector).first.evaluate("(one) => one === document.activeElement"):
            return
    raise SystemExit(f"the keyboard never reached {selector}")


def use(page):
    seen = {"calls": []}
    tab_to(page, "#tools th:nth-child(3) button")
    for key in ("Enter", "Space"):
        page.keyboard.press(key)
        cells = page.locator('#tools td[data-label="Calls"]').all_text_contents()
        seen["calls"].append([int(cell.replace(",", "")) for cell in cells])
    seen["sorted"] = page.locator("#tools th[aria-sort]").get_attribute("aria-sort")
    tab_to(page, "#slowest-calls a")
    page.keyboard.press("Enter")
    page.wait_for_selector("details:target[open] > summary:focus")
    seen["waterfall"] = page.locator("details:target").inner_text()
    bars = page.locator("details:target .bar").all()
    seen["bars"] = [bar.bounding_box()["width"] for bar in bars]
    seen["text"] = page.locator("main").text_content()
    seen["chart_text"] = page.locator("svg text").all_text_contents()
    seen["injected"] = page.evaluate(
        "[window.injected, document.querySelectorAll('img, b').length]"
    )
    return seen


def main(path, folder=None):
    seen = {"requests": [], "errors": [], "looks": {}}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda request: seen["requests"].append(request.url))
        page.on("console", lambda message: seen["errors"].append(message.text))
        page.on("pageerror", lambda error: seen["errors"].append(str(error)))
        page.goto(Path(path).absolute().as_uri())
        seen |= use(page)
        page.evaluate("scrollTo(0, 0)")
        for device, width in WIDTHS.items():
            page.set_viewport_size({"width": width, "height": 900})
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                seen["looks"][f"{device} {scheme}"] = page.evaluate(LOOKS)
                if folder:
                    page.screenshot(path=f"{folder}/{device}-{scheme}.png", full_page=True)
        browser.close()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
