"""Renders the Jinja templates with a core's parameters."""

import re
from functools import cache

import jinja2

from ..core.base import CoreBase
from ..core.register_map import Command, Register, Status, describe_registers, get_revision
from ..plan import MIN_LINE_CLOCKS
from ..result_format import UNSETTLED
from .verilog import list_core_ports


def render_template(template: str, core: CoreBase, name: str, **extra_context: object) -> str:
    return render_text(
        template,
        name=name,
        core=core,
        plan=core.plan,
        design=core.plan.design,
        hardware=core.plan.hardware,
        ports=[(port, is_input, len(signal)) for port, is_input, signal in list_core_ports(core)],
        Register=Register,
        Command=Command,
        Status=Status,
        revision=get_revision(core.plan),
        registers=describe_registers(core.plan),
        unsettled=UNSETTLED,
        min_line_clocks=MIN_LINE_CLOCKS,
        **extra_context,
    )


def render_text(template: str, **context: object) -> str:
    return _get_environment().get_template(f"{template}.jinja").render(context)


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["escape_markdown"] = _escape_markdown
    return environment


def _escape_markdown(text: str) -> str:
    return re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", text)
