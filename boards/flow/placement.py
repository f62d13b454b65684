"""Placing and routing one netlist, with further seeds if it fails timing."""

import json
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from ...support.errors import ToolError
from ...support.threads import get_core_count
from ...support.tools import ToolTimeoutError
from .family import TOP, Family, Limit
from .resources import Resources, check_capacity

ROUTE_LOG = "nextpnr.log"
MAX_PLACEMENTS = 7
# Placements of one netlist differ by up to 30%, so after a worse miss none would meet the clock.
_MIN_RETRY_MARGIN = 0.7
_SEEDS = 2**31
# Several times what a placement takes: minutes for a small design, 20 for one that fills an 85F.
_BASE_TIMEOUT_SECONDS, _TIMEOUT_SECONDS_PER_CELL = 900, 0.1
_CELL_TYPE = re.compile("_[A-Z]{2}")  # Yosys names a cell by a signal, then the cells on the way


@dataclass(frozen=True)
class RoutedDesign:
    """One placement, whose files are in `directory`.

    Attributes:
        limit: the maximum frequency of the core's clock.
        tightest: that of the clock with the least slack, which must reach `needed_mhz`.
    """

    seed: int
    directory: Path
    resources: Resources
    limit: Limit
    tightest: Limit
    needed_mhz: float

    @property
    def margin(self) -> float:
        """At least 1 if timing is met."""
        return self.tightest.mhz / self.needed_mhz


def estimate_timeout(netlist: dict[str, Any]) -> float:
    """Return the seconds after which a placement of `netlist` is assumed not to converge."""
    return round(_BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_CELL * len(netlist["cells"]))


def find_best_placement(
    route_seed: Callable[[int, Event], RoutedDesign],
    seed: int,
    report_miss: Callable[[int, RoutedDesign | None], None],
) -> RoutedDesign:
    """Return the first placement from `seed` upwards that meets timing, or else the fastest.

    Most designs need one, so the others start, on all cores, only once that has missed or timed
    out. They are evaluated in order, which makes the result the same on any number of cores.

    Args:
        route_seed: places and routes with a seed, until the event is set.
        report_miss: receives each seed that another follows, and its placement or, after a
            timeout, None.

    Raises:
        ToolTimeoutError: if every placement times out.
    """
    stop, timeouts = Event(), []

    def try_seed(seed: int) -> RoutedDesign | None:
        try:
            return route_seed(seed, stop)
        except ToolTimeoutError as timeout:
            timeouts.append(timeout)
            return None

    seeds = [(seed + offset) % _SEEDS for offset in range(MAX_PLACEMENTS)]
    best = last = try_seed(seed)
    if best and not _MIN_RETRY_MARGIN <= best.margin < 1:
        return best
    with ThreadPoolExecutor(get_core_count()) as pool:
        try:
            futures = [pool.submit(try_seed, next_seed) for next_seed in seeds[1:]]
            for last_seed, future in zip(seeds, futures, strict=False):
                report_miss(last_seed, last)
                last = future.result()
                if last and (not best or last.margin > best.margin):
                    best = last
                if best and best.margin >= 1:
                    break
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stop.set()
    if not best:
        raise ToolTimeoutError(f"none of {MAX_PLACEMENTS} placements finished: {timeouts[0]}")
    return best


def place_and_route(
    family: Family, platform: Any, sources: Path, mhz: float, timeout: float, seed: int, stop: Event
) -> RoutedDesign:
    """Place and route the netlist in `sources`. A timing failure does not raise."""
    directory = sources / f"seed-{seed}"
    directory.mkdir()
    for name in f"{TOP}.json", TOP + family.constraints:
        shutil.copy(sources / name, directory)
    tool, arguments = family.get_route_command(platform)
    arguments += ["--json", f"{TOP}.json", "--freq", f"{mhz:f}", "--seed", str(seed)]
    arguments += ["--timing-allow-fail", "--report", "timing.json", "--quiet", "--log", ROUTE_LOG]
    try:
        tool.run(arguments, directory, stop, timeout)
    except ToolError:
        if (directory / ROUTE_LOG).exists():
            check_capacity(_read_logged_resources(family, directory))
        raise
    clocks = _parse_clock_limits(json.loads((directory / "timing.json").read_bytes()))
    # nextpnr rounds each constraint, and names the clocks after whatever drives them.
    core = min(clocks, key=lambda clock: abs(clock[1] - mhz))
    clocks.remove(core)
    limit = min([core[0], *family.find_untimed_paths(directory)])
    tightest = min([(limit, mhz), *clocks], key=lambda clock: clock[0].mhz / clock[1])
    return RoutedDesign(
        seed, directory, _read_logged_resources(family, directory), limit, *tightest
    )


def _parse_clock_limits(timing: dict[str, Any]) -> list[tuple[Limit, float]]:
    """Return each clock's maximum frequency and its constraint, from nextpnr's report."""
    limits = []
    for name, rates in timing["fmax"].items():
        steps = next(
            path["path"]
            for path in timing["critical_paths"]
            if path["from"].endswith(name) and path["to"].endswith(name)
        )
        ends = " to ".join(_CELL_TYPE.split(steps[index]["to"]["cell"])[0] for index in (0, -1))
        limits.append((Limit(rates["achieved"], f"the path from {ends}"), rates["constraint"]))
    return limits


def _read_logged_resources(family: Family, directory: Path) -> Resources:
    """Parse the utilisation from the log, which unlike the report survives a failure."""
    log = (directory / ROUTE_LOG).read_text(errors="replace")
    return {
        family.resource_names[cell]: {"used": int(used), "available": int(available)}
        for cell, used, available in re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", log)
        if cell in family.resource_names
    }
