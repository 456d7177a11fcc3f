# SPDX-License-Identifier: BSD-2-Clause
"""The HTML page marks the same edges as `report` does."""

import contextlib

from browser import Browser
from sample_profile import editing, export, write_sample

CALLEES_UNCERTAIN = 64


def test_calls_under_an_uncertain_caller_are_lower_bounds(lab):
    sample = write_sample(lab)
    with editing(sample.path) as database:
        database.execute("UPDATE functions SET flags = flags | ? WHERE name = 'serve'", (CALLEES_UNCERTAIN,))
    edges = [edge for edge in sample.rows("edges") if edge["caller"] == "serve"]
    assert edges and not any(edge["exact"] for edge in edges)
    with contextlib.closing(Browser(lab)) as browser:
        browser.open(export(lab, sample, "a.html").as_uri())
        browser.evaluate("selectFunction(functions.find(row => row.name === 'serve'))")
        assert {row[1] for row in browser.table("#callees")} == {f"≥ {edge['calls']:,}" for edge in edges}
        assert "parse" in browser.texts(".frame.incomplete")
        assert "serve" not in browser.texts(".frame.incomplete")
        assert {row[0]: row[1] for row in browser.table("#functions")}["parse"] == "67"
