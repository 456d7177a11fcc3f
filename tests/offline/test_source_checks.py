# SPDX-License-Identifier: BSD-2-Clause
"""The scripts that check the source tree: module order, call cycles and SPDX lines."""

import shutil

import pytest

from harness import ROOT

pytestmark = pytest.mark.host

HEADERS = [
    "bpf/maps.h", "include/abi/records.h", "include/base.h", "include/engine.h", "include/feature/blocks.h",
    "include/profile_blocks.h", "include/uprobe_placement.h", "src/engine/shared.h", "src/engine/uprobe/links.h",
    "src/feature/blocks/state.h", "src/feature/sampling/state.h", "src/profile/merge.h", "src/runtime/calls.h",
]


def write_files(lab, contents_by_path):
    for path, contents in contents_by_path.items():
        (lab.directory / path).parent.mkdir(parents=True, exist_ok=True)
        (lab.directory / path).write_text(contents + "\n")


def check_includes(lab, contents_by_path):
    contents_by_path = dict.fromkeys(HEADERS, "#pragma once") | contents_by_path
    write_files(lab, contents_by_path)
    shutil.copy(ROOT / "src/modules.txt", lab.directory / "src")
    return lab.run(ROOT / "scripts/check-includes", *contents_by_path)


@pytest.mark.parametrize("path, header", [
    ("src/store/a.c", '"profile_blocks.h"'),
    ("src/profile/a.c", '"merge.h"'),
    ("src/base/a.c", "<stdio.h>"),
    ("src/engine/uprobe/x86/a.c", '"../../shared.h"'),
    ("src/engine/uprobe/a.c", '"uprobe_placement.h"'),
    ("src/feature/blocks/a.c", '"feature/blocks.h"'),
    ("src/feature/features.c", '"blocks/state.h"'),
    ("bpf/a.bpf.c", '"runtime/calls.h"'),
])
def test_an_allowed_include_passes(lab, path, header):
    assert check_includes(lab, {path: f"#include {header}"}) == (0, "", "")


@pytest.mark.parametrize("path, header, message", [
    ("src/base/a.c", '"profile_blocks.h"', "profile comes after base"),
    ("src/base/a.c", "<engine.h>", "engine comes after base"),
    ("src/plan/a.c", '"uprobe_placement.h"', "engine comes after plan"),
    ("include/abi/a.h", '"engine.h"', "engine comes after abi"),
    ("src/store/a.c", '"../profile/merge.h"', "private to the module profile"),
    ("src/collect/a.c", '"runtime/calls.h"', "private to the module runtime"),
    ("src/engine/a.c", '"../../bpf/maps.h"', "private to the module bpf"),
    ("include/profile.h", '"../src/profile/merge.h"', "only public headers"),
    ("src/feature/sampling/a.c", '"../blocks/state.h"', "feature/sampling may not depend on feature/blocks"),
    ("src/feature/sampling/a.c", '"feature/blocks.h"', "feature/sampling may not depend on feature/blocks"),
    ("bpf/a.bpf.c", '"base.h"', "only abi and runtime"),
    ("include/unknown.h", '"base.h"', "src/modules.txt"),
    ("src/unknown/a.c", '"base.h"', "src/modules.txt"),
])
def test_a_forbidden_include_fails(lab, path, header, message):
    result = check_includes(lab, {path: f"#include {header}"})
    assert result.status == 1 and result.stderr.startswith(path) and message in result.stderr


def test_an_include_cycle_fails(lab):
    result = check_includes(lab, {"src/base/a.h": '#include "b.h"', "src/base/b.h": '#include "a.h"'})
    assert result.status == 1 and "src/base/a.h" in result.stderr


@pytest.mark.parametrize("body, expected_status", [("", 0), ("first();", 1)])
def test_only_a_call_cycle_fails(lab, body, expected_status):
    write_files(lab, {"first.c": "void second(); void first() { second(); }",
                      "second.c": f"void first(); void second() {{ {body} }}"})
    assert lab.run("gcc", "-c", "first.c", "second.c").status == 0
    result = lab.run(ROOT / "scripts/check-call-cycles", "first.o", "second.o")
    assert (result.status, "second.o" in result.stderr) == (expected_status, bool(expected_status))


def test_a_missing_spdx_line_fails(lab):
    write_files(lab, {"licensed.c": "// SPDX-License-Identifier: BSD-2-Clause", "unlicensed.c": "int value;"})
    assert lab.run(ROOT / "scripts/check-spdx", "licensed.c").status == 0
    result = lab.run(ROOT / "scripts/check-spdx", "unlicensed.c", "licensed.c")
    assert result.status == 1 and result.stderr.startswith("unlicensed.c:1:")
