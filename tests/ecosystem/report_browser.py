"""Use reports in Chromium, and print what was seen: `report_browser.py use|time PAGE...`.

It runs in an environment that has Playwright. `use` takes an untidy day, then pages to look at.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-quic", "--disable-sync"]
VIEWS = {
    "desktop": (1280, "screen", "light"),
    "laptop": (1100, "screen", "light"),
    "dark": (1280, "screen", "dark"),
    "phone": (360, "screen", "light"),
    "print": (718, "print", "dark"),
}
LOOKS = """() => {
    const shown = (selector) => [...document.querySelectorAll(selector)]
        .filter((one) => one.checkVisibility());
    const gaps = (selector) => shown(selector).map((one) => one.getBoundingClientRect())
        .map((box, n, boxes) => n && box.left - boxes[n - 1].right).slice(1);
    return {
        background: getComputedStyle(shown(".card")[0]).backgroundColor,
        chart_text: getComputedStyle(shown(".tick")[0]).color,
        overflow: Math.max(...shown("html, .table").map((e) => e.scrollWidth - e.clientWidth)),
        time_gaps: gaps("#calls .tick"),
        latency_gaps: gaps("#latency .tick"),
        causes: shown("#failures-by-cause tbody tr").length,
        requests: shown("#requests ol").length,
        figure: shown(".figures dd, .figures dt").slice(0, 2).map((one) => one.textContent),
    };
}"""
# This returns where each of the words begins, from the left, in the element's first line.
PLACES = """(element, words) => words.map((word) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.currentNode.data?.includes(word)) if (!walker.nextNode()) return null;
    const range = new Range(), start = walker.currentNode.data.indexOf(word);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + word.length);
    return range.getBoundingClientRect().left;
})"""
TARGET = "details:has(:target), tr:target"


def texts(page, selector):
    return page.locator(f"{selector} >> visible=true").all_inner_texts()


def follow(page, link):
    link.first.press("Enter")
    page.wait_for_selector("details:has(:target) > summary:focus, tr:target:focus")
    return page.locator(TARGET).inner_text()


def row(page, section, text):
    return page.locator(f"#{section} tbody tr", has_text=text)


def narrowed(page):
    return {
        "address": page.url.partition(".html")[2],
        "status": page.locator("#narrowed").inner_text(),
        "figures": texts(page, ".figures dd"),
        "tallest": texts(page, ".tallest"),
        "tools": texts(page, '#tools td[data-label="Tool"]'),
        "chart": texts(page, "#latency [data-tool] > :first-child"),
        "text": page.locator("main").inner_text(),
    }


def use(page, url):
    seen = {"sorted": {}}
    page.goto(url)
    seen["health"] = page.locator("#servers .server > p").all_text_contents()
    seen["evidence"] = {
        words: follow(page, page.locator("#servers a", has_text=words))
        for words in ("broken:", "unlock crashed 9", "crasher:", "search was rejected")
    }
    seen["dead_links"] = page.evaluate(
        "[...document.links].map((a) => a.hash).filter((id) => !document.querySelector(id))"
    )
    seen["sections"] = page.locator("h2 a").all_text_contents()
    seen["menu"] = page.locator("nav a").all_text_contents()
    seen["chart"] = texts(page, "#latency [data-tool] > :first-child")
    hebrew = ["חנות", "חיפוש", "failed"]
    seen["places"] = [
        page.locator(selector, has_text=hebrew[0]).first.evaluate(PLACES, hebrew)
        for selector in ("#servers p", "#failures-by-cause tr")
    ]

    page.locator("#failures-by-cause .rest").press("Enter")
    link = row(page, "failures-by-cause", "DeError").locator("a")
    seen["twentieth"] = follow(page, link)
    page.go_back()
    page.wait_for_selector("a:focus")
    seen["focus_came_back"] = link.evaluate("(one) => one === document.activeElement")
    seen["chained"] = follow(page, row(page, "failures-by-cause", "cannot load").locator("a"))
    seen["markup"] = follow(page, row(page, "slowest-calls", "onerror").locator("a"))
    seen["bars"] = [
        bar.bounding_box()["width"] for bar in page.locator(":target ~ ol .bars i").all()
    ]
    follow(page, row(page, "slowest-calls", "vault").locator("a"))
    seen["long"] = texts(page, ":target ~ ol li")
    follow(page, row(page, "conversations", "oslo").locator("a"))
    seen["conversation"] = texts(page, ":target ~ ol li")
    marks = page.locator(":target ~ ol .bars i").all()
    seen["conversation_marks"] = [mark.bounding_box()["x"] for mark in marks]

    for heading in ("Calls", "Errors"):
        button = page.locator("#tools th button", has_text=heading)
        for key in ("Enter", "Space"):
            button.press(key)
            cells = page.locator(f'#tools td[data-label="{heading}"]').all_text_contents()
            seen["sorted"].setdefault(heading, []).append([int(cell) for cell in cells])
    seen["text"] = page.locator("main").text_content()
    seen["injected"] = page.evaluate(
        "[window.injected, document.querySelectorAll('img, b').length]"
    )

    page.goto(url)
    page.select_option("select", "vault")
    seen["by_server"] = narrowed(page)
    page.select_option("select", "")
    page.fill("input", " KEYERROR ")
    seen["by_search"] = narrowed(page)
    page.reload()
    seen["reloaded"] = narrowed(page)
    page.fill("input", "no such thing")
    seen["nothing"] = narrowed(page)
    return seen


def looks(page, url):
    page.goto(url)
    seen = {}
    for view, (width, media, scheme) in VIEWS.items():
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(media=media, color_scheme=scheme)
        seen[view] = page.evaluate(LOOKS)
    return seen


def without_scripts(browser, url):
    page = browser.new_context(offline=True, java_script_enabled=False).new_page()
    page.goto(url)
    row(page, "failures-by-cause", "DeError").locator("a").press("Enter")
    page.wait_for_selector(":target", state="visible")
    return {"text": page.locator("body").inner_text(), "controls": texts(page, "button, select")}


def use_all(browser, urls):
    seen = {"requests": [], "errors": []}
    page = browser.new_context(offline=True).new_page()
    page.set_default_timeout(20_000)
    page.on("request", lambda request: seen["requests"].append(request.url))
    page.on("console", lambda message: seen["errors"].append(message.text))
    page.on("pageerror", lambda error: seen["errors"].append(str(error)))
    seen |= use(page, urls[0])
    seen["looks"] = [looks(page, url) for url in urls]
    return seen | {"without_scripts": without_scripts(browser, urls[0])}


def seconds_to_open(browser, url):
    """Time a new tab until its script has run and a frame is drawn, and then a search.

    The last figure is the CPU time of the tab's main thread to open it, which load changes less.
    """
    page = browser.new_context(offline=True).new_page()
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    drawn = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    start = time.perf_counter()
    page.goto(url)
    page.evaluate(drawn)
    opened = time.perf_counter()
    used = {one["name"]: one["value"] for one in tools.send("Performance.getMetrics")["metrics"]}
    page.fill("input", "timeout")
    page.evaluate(drawn)
    searched = time.perf_counter()
    page.context.close()
    return opened - start, searched - opened, used["ThreadTime"]


def main(task, *paths):
    urls = [Path(path).absolute().as_uri() for path in paths]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        if task == "use":
            print(json.dumps(use_all(browser, urls)))
        else:
            print(json.dumps([seconds_to_open(browser, url) for url in urls]))
        browser.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
