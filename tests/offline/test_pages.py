"""The exports that are read in a browser: livegrind's own page, and speedscope."""

import base64
import contextlib

import pytest

from browser import Browser
from harness import BUILD, Lab, wait_until
from sample_profile import MS, editing, export, names_of, write_empty, write_sample

pytestmark = pytest.mark.host


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("browser")) as lab, contextlib.closing(Browser(lab)) as opened:
        yield opened


def open_page(lab, browser, profile):
    url = export(lab, profile, "a.html").as_uri()
    browser.open(url)
    assert browser.named("Runtime.exceptionThrown", "Log.entryAdded") == []
    assert [sent["request"]["url"] for sent in browser.named("Network.requestWillBeSent")] == [url]


def milliseconds(text):
    return 0 if text == "untimed" else float(text.removeprefix("≥ ").removesuffix("ms"))


@pytest.mark.parametrize("hostile", [False, True])
def test_the_page_agrees_with_report(lab, browser, hostile):
    sample = write_sample(lab, hostile)
    names = names_of(sample)
    open_page(lab, browser, sample)
    assert [(name, calls, milliseconds(own) * MS, milliseconds(total) * MS)
            for name, calls, own, _, total, *_ in browser.table("#functions")] == [
        (names[row["symbol"]], ("" if row["exact"] else "≥ ") + f"{row['calls']:,}", row["self_ns"], row["total_ns"])
        for row in sample.rows()] + [("vector_sum", "skipped", 0, 0)]
    assert browser.texts("#figures dd")[:2] == ["1.00 s", "1,234,698"]
    assert [line.split(":")[0] for line in browser.texts("#warnings li")] == [
        "Loss contexts_lost", "Marked skipped", "Marked calls missing", "Marked returns missing"]
    assert browser.evaluate("document.title").startswith("./app --port 80")
    assert browser.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_page_marks_a_rough_time_as_an_estimate(lab, browser):
    sample = write_sample(lab)
    with editing(sample.path) as database:
        database.execute("UPDATE functions SET flags = flags | 32 WHERE name = 'parse'")
    open_page(lab, browser, sample)
    assert browser.table("#functions")[1][:3] == ["parse", "67", "~ 310 ms"]
    assert "parse" in browser.texts(".frame.inexact:not(.incomplete)")
    assert browser.texts(".frame.incomplete")


def frame_widths(browser):
    return browser.evaluate("[...document.querySelectorAll('.frame')].map(e => [e.textContent, parseFloat(e.style.width)])")


def test_the_page_zooms_searches_and_sorts(lab, browser):
    open_page(lab, browser, write_sample(lab))
    whole = frame_widths(browser)
    assert whole[:3] == [["all", 100], ["serve", 90], ["parse", 6]]

    browser.click(".frame", "deflate")
    assert [name for name, width in frame_widths(browser) if width == 100] == ["render", "serve", "all", "deflate"]
    assert browser.table("#callers") == [["render", "≥ 5", "≥ 330 ms", "33.0%"]]
    browser.click("#callers td", "render")
    assert [row[:2] for row in browser.table("#callees")] == [["deflate", "≥ 5"], ["flush", "3"], ["init [app]", "20"]]
    browser.click("button", "Zoom out")
    assert frame_widths(browser) == whole

    browser.click("#functions th button", "Calls")
    assert [row[0] for row in browser.table("#functions")][:2] == ["hash", "parse"]
    browser.type("/INIT")
    assert [row[0] for row in browser.table("#functions")] == ["init [app]", "init [libz.so.1]"]
    assert browser.texts("#matched") == ["6.5% of the time matches"]
    assert len(browser.texts(".frame.match")) == 3


def test_the_page_of_a_profile_without_calls(lab, browser):
    open_page(lab, browser, write_empty(lab))
    assert browser.texts("#functions p") == ["None"]


@pytest.mark.parametrize("hostile", [False, True])
def test_speedscope_agrees_with_report(lab, browser, hostile):
    sample = write_sample(lab, hostile)
    names = names_of(sample)
    # As speedscope's own command opens a file.
    encoded = base64.b64encode(export(lab, sample, "a.speedscope.json").read_bytes()).decode()
    loader = lab.directory / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('a.speedscope.json', '{encoded}')")
    browser.send("Page.navigate", url="about:blank")
    browser.open((BUILD / "speedscope/dist/release/index.html").as_uri() + f"#localProfilePath={loader}")
    browser.wait_for("document.title.includes('Loss contexts_lost: 3')")
    # The key for its table of functions, which it ignores until the profile is drawn.
    wait_until(lambda: browser.type("3") or browser.texts("td"), "speedscope's table")
    cells = browser.evaluate("[...document.querySelectorAll('tr')].filter(row => row.querySelector('td'))"
                             ".map(row => [...row.cells].map(cell => cell.textContent))")
    marks = {"_Z7": " [calls missing]", "_Z8": " [returns missing]"}
    assert {name: milliseconds(own.split(" ")[0]) * MS for _, own, name in cells} == {
        names[row["symbol"]] + marks.get(row["symbol"], ""): row["self_ns"] for row in sample.rows() if row["self_ns"]}
