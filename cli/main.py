"""The `ramscan` command.

Each command has a module, which imports heavy libraries inside its function so that help is quick.
"""

import io
import signal
import sys
from collections.abc import Iterator
from typing import Annotated, Any, NoReturn

import typer

from . import paper
from .adjust import adjust
from .build import boards, build, program
from .common.messages import format_message, register_command_line
from .demo import demo
from .evaluate import evaluate
from .features import cluster, features
from .load import counts, load
from .scan import scan
from .simulate import simulate
from .sweep import sweep
from .train import train
from .verilog import image, tune, verilog
from .virtual_board import virtual_board

_INTERRUPTED = 130

app = typer.Typer(
    name="ramscan",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo,
    train,
    scan,
    evaluate,
    adjust,
    simulate,
    verilog,
    image,
    tune,
    build,
    boards,
    program,
    load,
    counts,
    virtual_board,
    sweep,
    features,
    cluster,
):
    app.command()(command)
app.add_typer(paper.app, name="paper")


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"ramscan {version('ramscan')}")
        raise typer.Exit


@app.callback()
def _parse_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn example images of textures into FPGA hardware that labels every pixel."""


def list_flags(command: Any) -> Iterator[str]:
    """Yield every flag of a Typer `command` and of its subcommands."""
    for parameter in command.params:
        yield from (*parameter.opts, *parameter.secondary_opts)
    for subcommand in getattr(command, "commands", {}).values():
        yield from list_flags(subcommand)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An expected error becomes one line on stderr and a non-zero exit status."""
    # Unwinding, as Ctrl-C does, removes the files that were being written.
    for name in "SIGTERM", "SIGHUP":
        if (signum := getattr(signal, name, None)) and signal.getsignal(signum) != signal.SIG_IGN:
            signal.signal(signum, signal.default_int_handler)  # `nohup` keeps its effect
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that it cannot encode
    command = typer.main.get_command(app)
    register_command_line(list_flags(command), sys.argv[1:] if arguments is None else arguments)
    try:
        command(arguments, prog_name="ramscan")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:  # how Typer passes on Ctrl-C
            _exit_with_error("interrupted", _INTERRUPTED)
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        _exit_with_error(f"{error.filename}: {cause}" if error.filename else cause)
    except MemoryError:
        _exit_with_error("out of memory")
    except Exception as error:
        from ..golden import RamscanError

        if not isinstance(error, RamscanError):
            raise
        _exit_with_error(format_message(str(error)))


def _exit_with_error(cause: str, status: int = 1) -> NoReturn:
    print("ramscan:", *cause.splitlines(), file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main()
