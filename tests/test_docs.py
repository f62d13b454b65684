"""The manual's examples run, and its links resolve."""

import doctest
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from clocked import run_bench

from ramscan.cli.main import app
from ramscan.golden import AdaptiveWindow, Design, Hardware, load_design, preset
from ramscan.hdl import Core, CorePlan, core_of
from ramscan.hdl.export.package import render_data_sheet

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PUBLIC_PACKAGES = "golden", "media", "hdl", "boards.link", "sim", "workflows"
OTHER_MODULES = {
    "boards.build": ["build"],
    "boards.tuning": ["tune_netlist"],
    "golden.reference": ["scan_image", "segment_image"],
    "sim.bench": ["CoreBench"],
    "sim.virtual_board": ["VirtualBoard"],
}
DOCTEST_MODULES = [
    ".".join(["ramscan", *path.relative_to(ROOT).with_suffix("").parts])
    for layer in ("support", "golden", "media", "hdl", "boards", "sim", "workflows", "cli")
    for path in sorted((ROOT / layer).rglob("*.py"))
    if re.search(r"(?m)^ *>>> ", path.read_text("utf-8"))
]


def read_code_blocks(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    return blocks


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_commands(lines):
    for line in lines.splitlines():
        program, *arguments = shlex.split(line)
        assert program == "ramscan"
        assert not app(arguments, standalone_mode=False), line


@pytest.mark.parametrize(
    "page", ["commands.md", pytest.param("tutorial.md", marks=pytest.mark.full), "inspection.md"]
)
def test_shell_examples_run_in_order(page):
    """Those that need a board or the user's own files are marked `text`, not `sh`."""
    run_commands("".join(read_code_blocks(page, "sh")))


@pytest.mark.full
def test_sweep_example_runs():
    Path("sweep.yaml").write_text(read_code_blocks("sweeps.md", "yaml")[0])
    run_commands("ramscan demo\nramscan sweep sweep.yaml")
    assert len(list(Path("sweep-results/designs").iterdir())) == 8


def test_core_page_matches_exported_data_sheet():
    """To update it, copy the page that `ramscan verilog` writes for this design."""
    core = Core(CorePlan(preset("paper-enhanced"), Hardware()))
    assert (DOCS / "core.md").read_text("utf-8") == render_data_sheet(core, "ramscan_core")


@pytest.mark.parametrize("page", ["designs.md", "feedback.md", "photographs.md"])
def test_design_examples_load(page):
    for text in read_code_blocks(page, "yaml"):
        Path("design.yaml").write_text(text, "utf-8")
        assert load_design("design.yaml")[0].tuple_count


@pytest.mark.parametrize(
    "page",
    [
        "python",
        "paper",
        "feedback",
        "good-only",
        "dot-patterns",
        "evaluation",
        "patterns",
    ],
)
def test_page_doctests_pass(page):
    failed, attempted = doctest.testfile(str(DOCS / f"{page}.md"), False, encoding="utf-8")
    assert attempted
    assert not failed


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_architecture_paths_exist():
    page = (DOCS / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w.]+/[\w./]+)`", page)
    for parent, row in re.findall(r"(?m)^\| `(\w+/)` (.*)", page):
        paths += [parent + child for child in re.findall(r"`(\w+/)`", row)]
    assert paths
    assert not [path for path in paths if not (ROOT / path).exists()]


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_module_doctests_pass(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed


def test_waveform_matches_simulation():
    core = core_of(AdaptiveWindow(Design((2, 3), table_kind="weights")), Hardware(8, 3))
    video, results, samples = core.s_axis, core.m_axis, []
    flags = "tvalid", "tuser", "tlast"

    async def record_waveform(context):
        context.set(results.tready, 1)
        for _ in range(2):  # the first frame after power-up waits for the core
            samples.clear()
            for clock in range(-1, 26 + core.latency):
                levels = 0 <= clock < 24, clock == 0, 0 <= clock < 24 and clock % 8 == 7
                for name, level in zip(flags, levels, strict=True):
                    context.set(getattr(video, name), level)
                valid = context.get(results.tvalid)
                samples.append(
                    [*levels, *(valid & context.get(getattr(results, n)) for n in flags)]
                )
                await context.tick().until(video.tready)

    run_bench(core, record_waveform)
    names = [f"{port}_axis_{name}" for port in "sm" for name in flags]
    rows = ("".join("_#"[level] for level in row) for row in zip(*samples, strict=True))
    waveform = "".join(f"{name:15}{row}\n" for name, row in zip(names, rows, strict=True))
    assert waveform in read_code_blocks("concepts.md", "text")


@pytest.mark.parametrize("package", PUBLIC_PACKAGES)
def test_import_list_is_complete(package):
    page = (DOCS / "python.md").read_text("utf-8").partition("## Public imports")[2]
    section = re.search(rf"### `ramscan.{package}`(.*?)(###|$)", page, re.DOTALL)[1]
    listed = set(re.findall(r"`([\w]+)`", section))
    assert listed == set(import_module(f"ramscan.{package}").__all__)


@pytest.mark.parametrize(
    "package", [*PUBLIC_PACKAGES, "golden.dots", "golden.paper", *OTHER_MODULES]
)
def test_public_signatures_resolve(package):
    """Annotations are evaluated lazily, so a name under TYPE_CHECKING fails only on inspection."""
    module, failures = import_module(f"ramscan.{package}"), []
    functions = {}
    for name in OTHER_MODULES.get(package) or module.__all__:
        value = getattr(module, name)
        if not callable(value) or not value.__module__.startswith("ramscan"):
            continue
        if not (inspect.isclass(value) and issubclass(value, Exception)):  # may have no signature
            functions[name] = value
        if inspect.isclass(value):
            for member_name, member in inspect.getmembers(value):
                function = getattr(member, "fget", None) or getattr(member, "func", member)
                is_ours = str(getattr(function, "__module__", "")).startswith("ramscan")
                if is_ours and inspect.isroutine(function) and not member_name.startswith("_"):
                    functions[f"{name}.{member_name}"] = function
    for name, function in functions.items():
        try:
            inspect.signature(function)
        except NameError as error:
            failures.append(f"{name}: {error}")
    assert functions
    assert not failures, "\n".join(failures)
