"""-e energy, against a powercap tree that the test makes and winds on by hand."""

import os
import re

import pytest

from harness import wait_until

RANGE_UJ = 262_143_328_850
ZONES = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram",
         "intel-rapl:1": "package-1", "intel-rapl:2": "psys", "intel-rapl-mmio:0": "package-0"}
COUNTED_ZONES = 3


class Powercap:
    def __init__(self, lab, zones, start_uj):
        self.path, self.zones, self.reading_uj = lab.directory / "powercap", zones, start_uj
        (self.path / "intel-rapl").mkdir(parents=True)
        for zone, name in zones.items():
            (self.path / zone).mkdir()
            (self.path / zone / "name").write_text(f"{name}\n")
            (self.path / zone / "max_energy_range_uj").write_text(f"{RANGE_UJ}\n")
        self.advance(0)

    def advance(self, energy_uj):
        self.reading_uj = (self.reading_uj + energy_uj) % RANGE_UJ
        for zone in self.zones:
            (self.path / "draft").write_text(f"{self.reading_uj}\n")
            (self.path / "draft").rename(self.path / zone / "energy_uj")


def record(lab, powercap, scene):
    target = lab.start_gated(lab.copy("costs/spending"), scene)
    recorder = lab.record("-p", target.pid, "-f", "stay", "-e", "energy", "--powercap", powercap.path,
                          "--interval", "0.05")
    target.go()
    target.wait_for("staying")
    recorder.wait_for_checkpoint({"stay": 1})
    return recorder


def spend(powercap, recorder, steps, step_uj, zones):
    for step in range(1, steps + 1):
        powercap.advance(step_uj)
        wait_until(lambda wanted=step * step_uj * zones: total_uj(recorder.profile) >= wanted, "the energy")


def total_uj(profile):
    return sum(row["self_energy_uj"] for row in profile.rows())


def test_the_total_is_exact_through_wraps_and_a_busy_function_gets_a_share(lab):
    powercap = Powercap(lab, ZONES, RANGE_UJ - 5)
    recorder = record(lab, powercap, "busy")
    step_uj = RANGE_UJ // 3
    spend(powercap, recorder, 8, step_uj, COUNTED_ZONES)
    profile = recorder.stop()
    assert total_uj(profile) == pytest.approx(8 * step_uj * COUNTED_ZONES, abs=2)
    assert {"stay", "[other processes]"} <= {row["function"] for row in profile.rows()}
    # One thread can have no more than one CPU's part.
    assert 0 < profile.row("stay")["energy_uj"] < 1.2 * total_uj(profile) / os.cpu_count()
    assert re.search(r"~[\d.]+ [kM]?J .*stay", lab.livegrind("report", profile.path).stdout)
    lab.livegrind("export", profile.path, "-o", "energy.callgrind")
    annotated = lab.run("callgrind_annotate", "--show=ns,energy_uj", "energy.callgrind").stdout
    assert re.search(rf"{total_uj(profile):,} .*PROGRAM TOTALS", annotated), annotated


def test_a_sleeper_gets_none_and_psys_serves_without_a_package(lab):
    powercap = Powercap(lab, {"intel-rapl:0": "psys"}, 0)
    recorder = record(lab, powercap, "asleep")
    blocked_ns = recorder.profile.row("stay")["blocked_ns"]
    wait_until(lambda: recorder.profile.row("stay")["blocked_ns"] > blocked_ns + 100_000_000, "sleep")
    spend(powercap, recorder, 2, 1_000_000, 1)
    profile = recorder.stop()
    assert total_uj(profile) == pytest.approx(2_000_000, abs=2) and profile.row("stay")["energy_uj"] == 0


def test_a_counter_that_stands_still_is_a_loss(lab):
    assert record(lab, Powercap(lab, ZONES, 7), "asleep").stop().losses() == {"energy_unavailable": 1}


def test_no_zone_is_an_error_and_not_zero(lab):
    path = Powercap(lab, {}, 0).path
    result = lab.start_record("-e", "energy", "--powercap", path, "--", lab.copy("costs/heap")).finish()
    assert result.status == 125 and "energy is unavailable" in result.stderr
