"""How a command's help is laid out."""

import re
from typing import Any

from typer.core import TyperCommand

# Python's types, ranges such as x>=1, and what the usage line already shows.
_CLUTTER = re.compile(r" <[\w\[\]]+>$|  \[(required|[\d.<>=]*x[\d.<>=]+)\]|; [\d.<>=]*x[\d.<>=]+")


class PlainCommand(TyperCommand):
    """Lists options under the heading in their `rich_help_panel`, without loading Rich's layout."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)
        return [re.sub(r"\{(\w+)\.*\}", r"\1", piece) for piece in pieces]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, ...]]] = {}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                usual = f"{parameter.param_type_name.title()}s"
                heading = getattr(parameter, "rich_help_panel", None) or usual
                sections.setdefault(heading, []).append(tuple(_CLUTTER.sub("", x) for x in row))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
