"""How a command's help is laid out."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption


class PlainCommand(TyperCommand):
    """Lists options under the heading in their `rich_help_panel`, without loading Rich's layout.

    Typer's own rows would add Python's types, ranges such as x>=1, and what the usage line shows.
    """

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (one for one in self.get_params(ctx) if isinstance(one, TyperArgument))
        return ["[OPTIONS]", *map(_placeholder, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for one in self.get_params(ctx):
            if isinstance(one, TyperArgument):
                sections.setdefault("Arguments", []).append((_placeholder(one), one.help or ""))
            elif isinstance(one, TyperOption) and (row := one.get_help_record(ctx)):
                heading = one.rich_help_panel or "Options"
                sections.setdefault(heading, []).append((row[0], _description(one)))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _placeholder(argument: TyperArgument) -> str:
    return argument.metavar or str(argument.name).upper()


def _description(option: TyperOption) -> str:
    if option.is_flag or option.default in (None, []):
        return option.help or ""
    return f"{option.help}  [default: {option.default}]"
