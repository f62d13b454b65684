"""What a build does on a timing failure or a resource overflow, with fake tools."""

import json
import time
from threading import Barrier

import pytest

from ramscan.boards import build as flow
from ramscan.boards.flow import placement, steps
from ramscan.boards.flow.ecp5.family import Ecp5
from ramscan.boards.flow.family import TOP, Limit
from ramscan.boards.flow.memories.check import TableMismatchError
from ramscan.boards.flow.resources import ResourceOverflowError
from ramscan.golden import AdaptiveWindow, Design, Hardware, InputError
from ramscan.support.tools import ToolTimeoutError


class FakeTools:
    """`get_fmax(mhz, seed)` is the rate that a placement reaches."""

    def __init__(self, monkeypatch, directory):
        self.directory, self.cells = directory, ["DP16KD"]
        self.model = AdaptiveWindow(Design((4, 8), 2))
        self.syntheses, self.placements, self.stages = [], [], []
        monkeypatch.setattr(steps, "synthesise_netlist", self.synthesise_netlist)
        monkeypatch.setattr(steps, "write_sources", lambda board, *_: board.load_platform_class()())
        monkeypatch.setattr(flow, "check_tables", lambda *_: None)
        monkeypatch.setattr(placement, "place_and_route", self.place_and_route)
        monkeypatch.setattr(placement, "get_core_count", lambda: 1)
        monkeypatch.setattr(Ecp5, "pack_bitstream", lambda *_: None)

    def synthesise_netlist(self, board, directory, hard_multipliers, spilled):
        self.syntheses.append(hard_multipliers)
        return {"cells": {kind: {"type": kind} for kind in self.cells}}

    def place_and_route(self, family, platform, sources, mhz, timeout, seed, stop):
        self.placements.append((mhz, seed))
        self.stop, limit = stop, Limit(self.get_fmax(mhz, seed), "a path")
        (directory := sources / str(seed)).mkdir()
        for name in f"{TOP}.bit", f"{TOP}.lpf", placement.ROUTE_LOG:
            (directory / name).write_text(f"seed {seed}")
        return placement.RoutedDesign(seed, directory, {}, limit, limit, mhz)

    def build(self, get_fmax, **options):
        self.get_fmax = get_fmax
        options["progress"] = lambda stage, *_: self.stages.append(stage)
        report = flow.build(self.model, "ulx3s-25f", self.directory, **options)
        assert report == json.loads((self.directory / flow.REPORT).read_text())
        assert (self.directory / f"{TOP}.bit").read_text() == f"seed {report['seed']}"
        return report


@pytest.fixture
def tools(monkeypatch, tmp_path):
    return FakeTools(monkeypatch, tmp_path / "out")


def test_no_retry_when_timing_is_met(tools):
    report = tools.build(lambda mhz, seed: 151, seed=5)
    assert tools.placements == [(150, 5)]
    assert (report["clock_mhz"], report["fmax_mhz"], report["notes"]) == (150, 151, [])


@pytest.mark.parametrize("clock_mhz", [None, 150])
def test_seeds_are_retried_before_lowering_clock(tools, clock_mhz):
    report = tools.build(lambda mhz, seed: 155 if seed == 4 else 140, clock_mhz=clock_mhz)
    assert (report["clock_mhz"], report["seed"], len(tools.syntheses)) == (150, 4, 1)
    assert "again: seed 3 reached 140.0" in tools.stages[-2]


def test_parallel_placements_are_selected_in_seed_order(tools, monkeypatch):
    monkeypatch.setattr(placement, "get_core_count", lambda: 3)
    barrier, stopped = Barrier(3, timeout=30), []

    def get_fmax(mhz, seed):
        if seed in (2, 3, 4):
            barrier.wait()
        if seed == 2:
            time.sleep(0.05)  # seed 3 is both sooner and faster
        if seed >= 4:
            stopped.append(tools.stop.wait(30))
        return {2: 151, 3: 170}.get(seed, 140)

    assert tools.build(get_fmax)["seed"] == 2
    assert set(stopped) == {True}


def test_clock_backoff_follows_best_placement(tools):
    report = tools.build(lambda mhz, seed: 144 if seed == 3 else 135)
    assert [seed for mhz, seed in tools.placements if mhz == 150] == [*range(1, 8)]
    assert 140 <= report["clock_mhz"] < 144
    assert "slower than the usual 150 MHz" in report["notes"][0]


def test_large_timing_miss_skips_seed_retries(tools):
    assert 95 < tools.build(lambda mhz, seed: 100)["clock_mhz"] < 100
    assert len(tools.placements) == 2


@pytest.mark.parametrize(("clock_mhz", "syntheses"), [(None, 4), (120, 1)])
def test_timing_failure_writes_no_output(tools, clock_mhz, syntheses):
    with pytest.raises(flow.TimingError, match="limited by a path"):
        tools.build(lambda mhz, seed: 0.9 * mhz, clock_mhz=clock_mhz)
    assert len(tools.syntheses) == syntheses
    assert not tools.directory.exists()


def overflow_first(resource, times, used=200):
    failures = [resource] * times

    def get_fmax(mhz, seed):
        if failures:
            raise ResourceOverflowError(failures.pop(), used, 100)
        return 160

    return get_fmax


def test_too_many_multipliers_become_logic(tools):
    assert tools.build(overflow_first("multipliers", 1))["hardware"]["fold"] == 1
    assert tools.syntheses == [True, False]


@pytest.mark.parametrize(
    ("resource", "times", "expected"),
    [
        ("logic_cells", 1, (1, "labels", 1920)),
        ("logic_cells", 2, (2, "responses", 1920)),
        ("block_rams", 1, (1, "responses", 1280)),
    ],
)
def test_resource_overflow_selects_smaller_hardware(tools, resource, times, expected):
    hardware = tools.build(overflow_first(resource, times))["hardware"]
    assert (hardware["fold"], hardware["output"], hardware["max_width"]) == expected


def test_explicit_default_options_stay_fixed(tools):
    tools.model.hardware = Hardware(fold=1, output="responses")
    with pytest.raises(InputError, match="needs 200 logic cells"):
        tools.build(overflow_first("logic_cells", 1))


def test_fmax_is_capped_by_hard_blocks(tools):
    report = tools.build(lambda mhz, seed: 300)
    assert (report["fmax_mhz"], report["limited_by"]) == (211.95, "the block RAM's pulse width")


def test_clock_above_block_limit_is_rejected_before_placement(tools):
    with pytest.raises(InputError, match="up to 212 MHz"):
        tools.build(lambda mhz, seed: 300, clock_mhz=215)
    assert not tools.syntheses
    tools.cells.append("ODDRX1F")
    with pytest.raises(flow.TimingError, match="clock pin"):
        tools.build(lambda mhz, seed: 300, clock_mhz=205)
    assert not tools.placements


def test_small_overflow_disables_inspection_unless_model_has_offsets(tools):
    report = tools.build(overflow_first("logic_cells", 1, used=105))
    assert (report["hardware"]["inspection"], report["hardware"]["output"]) == (False, "responses")
    assert "no offsets" in report["notes"][0]
    tools.model.offsets = [0, 1]
    hardware = tools.build(overflow_first("logic_cells", 1, used=105))["hardware"]
    assert (hardware["inspection"], hardware["output"]) == (True, "labels")


def time_out_on(seeds, reached_mhz=155):
    def get_fmax(mhz, seed):
        if seed in seeds:
            raise ToolTimeoutError("nextpnr timed out after 900 s")
        return reached_mhz

    return get_fmax


def test_placement_timeout_retries_next_seed(tools):
    assert tools.build(time_out_on({1, 2}))["seed"] == 3
    assert "again: seed 2 timed out" in tools.stages[-2]


def test_build_fails_if_every_placement_times_out(tools):
    with pytest.raises(ToolTimeoutError, match="none of 7 placements finished: nextpnr timed out"):
        tools.build(time_out_on(range(8)))
    assert not tools.directory.exists()


def test_table_mismatch_fails_before_placement(tools, monkeypatch):
    def raise_mismatch(*_):
        raise TableMismatchError("1 bit is wrong")

    monkeypatch.setattr(flow, "check_tables", raise_mismatch)
    with pytest.raises(TableMismatchError):
        tools.build(lambda mhz, seed: 160)
    assert not tools.placements
    assert not tools.directory.exists()


def test_alarm_count_keeps_inspection(tools):
    tools.model.alarm_count = 5
    assert tools.build(overflow_first("logic_cells", 1, used=105))["hardware"]["inspection"]


@pytest.mark.parametrize(("fold", "max_mhz"), [(1, 150), (2, 48.5)])
def test_folded_pins_top_clock_allows_backpressure(tools, fold, max_mhz):
    report = tools.build(lambda mhz, seed: 160, top="pins", hardware=Hardware(fold=fold))
    assert 0.95 * max_mhz < report["clock_mhz"] <= max_mhz
    assert any("cannot answer a stall" in note for note in report["notes"]) == (fold == 1)
