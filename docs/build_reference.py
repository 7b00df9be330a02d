"""Write reference.md from the docstrings. `make reference` runs this.

griffe reads the source without importing it, so the extras need not be installed.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import griffe

PAGE = Path(__file__).with_name("reference.md")

INTRODUCTION = """\
<!-- `make reference` writes this page. Edit the docstrings, or docs/build_reference.py. -->

# Reference

This page lists the public Python interface. Names that are not here are internal. Import a name
from the module that its heading gives, as in `from unmingle.nn import Corona`."""

# Each section's title, its opening sentences, and its names within the package.
SECTIONS = {
    "Video": (
        "[Video](video.md) explains background subtraction, with examples.",
        "separate_video video.Separation video.Frame video.Object"
        " fit_background Background LiveSeparator",
    ),
    "Tracks and events": (
        "[Tracks and events](tracking.md) explains these, with examples.",
        "track video.Tracking video.Position video.Track video.Stay video.Event video.Circle",
    ),
    "Matrices": (
        "[Tables and series](tables.md) explains `decompose`, and [Matrices](matrices.md) how to"
        " choose a solver. `RobustPCA` needs the `sklearn` extra.",
        "decompose fixed_rank pcp stable_pcp group_rpca ref_rpca Decomposition sklearn.RobustPCA",
    ),
    "Audio": (
        "[Voice and music](audio.md) explains the methods.",
        "separate_audio audio.Stems audio.Separator",
    ),
    "Images": ("[Images](images.md) explains the methods.", "denoise_image image.Denoised"),
    "Networks": (
        "These need the `nn` extra. [Networks](networks.md) and"
        " [Robust autoencoders](autoencoders.md) explain them.",
        "nn.RefRPCANet nn.Corona nn.Unfolded nn.MaskedRPCANet nn.FootageNet"
        " nn.RobustAutoencoder nn.singular_value_threshold nn.save nn.load",
    ),
    "Proximal maps": (
        "These are the shrinkage steps of the [solvers](matrices.md#proximal-maps) and networks.",
        "prox prox.soft prox.group_soft prox.garrote prox.l1_l1 prox.singular_value_threshold",
    ),
    "Scoring and test data": (
        "The commands [`score`](command.md#scoring) and [`demo`](command.md#the-demo) use these.",
        "metrics.score_masks metrics.Score synthetic.Street synthetic.LabelledFrame",
    ),
    "The command": ("[The command line](command.md) lists the options and exit codes.", "cli.main"),
    "Errors and warnings": (
        "Each message is one line. [Files](files.md#damage) explains how damage is reported.",
        "UnmingleError InputError TruncatedInputError Loss errors.OutputError"
        " errors.MissingExtraError UnmingleWarning ConvergenceWarning",
    ),
}
NAMES = [name for _, names in SECTIONS.values() for name in names.split()]

# A class shows every member that has a docstring. These have others that serve only the package.
MEMBERS = {
    "video.Separation": ("plate", "part"),
    "Background": ("plate", "save", "load"),
    "nn.MaskedRPCANet": ("forward",),
    "nn.FootageNet": ("context", "forward"),
}

LISTS = ("parameters", "attributes", "returns", "yields", "raises")


def build() -> str:
    source = PAGE.parents[1] / "src"
    package = griffe.load("unmingle", search_paths=[source], allow_inspection=False)
    rows = (
        f"| [{title}](#{anchor(title)}) | {', '.join(map(link, names.split()))} |"
        for title, (_, names) in SECTIONS.items()
    )
    blocks = [INTRODUCTION, "\n".join(["| Section | Names |", "|---|---|", *rows])]
    for title, (opening, names) in SECTIONS.items():
        blocks += [f"## {title}", opening]
        for name in names.split():
            blocks += [f"### `unmingle.{name}`", *entry(name, package[name])]
    return "\n\n".join(blocks) + "\n"


def entry(name: str, item: griffe.Object) -> Iterator[str]:
    """The blocks for one public name. Those of a class end with its methods."""
    if not item.is_class:
        yield from describe(item, item if item.is_function else None)
        return
    shown = MEMBERS.get(name) or [key for key in item.members if key[0] != "_" or key == "__call__"]
    members = [item[key] for key in shown if item[key].docstring]
    # A class whose docstring has no parameters is only ever built by the package.
    takes_parameters = any(section.kind.value == "parameters" for section in parse(item))
    attributes = [(x.name, None, x.docstring.value) for x in members if x.is_attribute]
    yield from describe(item, item["__init__"] if takes_parameters else None, attributes)
    for method in (member for member in members if member.is_function):
        yield f"#### `{item.name}.{method.name}`"
        yield from describe(method, method)


def describe(item: griffe.Object, call: griffe.Function | None, attributes=()) -> Iterator[str]:
    """The signature of `call`, and then the docstring of `item`."""
    lists = {kind: [] for kind in LISTS}
    parameters = [x for x in call.parameters if x.name not in ("self", "cls")] if call else []
    if call:
        owner = f"{item.parent.name}." if "classmethod" in item.labels else ""
        yield f"```text\n{signature(owner + item.name, parameters)}\n```"
    for section in parse(item):
        if section.kind.value == "text":
            yield prose(section.value, item)
        else:
            rows = ((getattr(x, "name", ""), x.annotation, x.description) for x in section.value)
            lists[section.kind.value] += rows
    lists["attributes"] += attributes
    if item.is_class and item.bases:
        paths = (base.canonical_path for base in item.bases if "Mixin" not in str(base))
        bases = (re.sub(r"^unmingle\..*\.", "", path) for path in paths)
        yield prose(f"It is a subclass of `{'` and `'.join(bases)}`.", item)

    described = {name for name, _, _ in lists["parameters"]}
    for name in (x.name for x in parameters if x.kind is not griffe.ParameterKind.var_keyword):
        if name not in described and not re.search(rf"\b{name}\b", item.docstring.value):
            raise ValueError(f"the docstring of {item.path} does not describe {name}")
    for kind, rows in lists.items():
        if rows:
            yield f"**{kind.capitalize()}**"
            yield "\n".join(bullets(rows, item))


def parse(item: griffe.Object) -> list[griffe.DocstringSection]:
    # Without a parent, griffe keeps the types as the docstring words them.
    return griffe.Docstring(item.docstring.value).parse("numpy", warnings=False)


def signature(name: str, parameters: list[griffe.Parameter]) -> str:
    parts = []
    for parameter in parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and "*" not in parts:
            parts.append("*")
        if parameter.kind is griffe.ParameterKind.var_keyword:
            parts.append(f"**{parameter.name}")
        elif parameter.default is None:
            parts.append(parameter.name)
        else:
            parts.append(f"{parameter.name}={parameter.default}".replace("'", '"'))
    return textwrap.fill(f"{name}({', '.join(parts)})", 96, subsequent_indent="    ")


def bullets(rows: list[tuple], item: griffe.Object) -> Iterator[str]:
    """A list item for each row. Names that share a description, as `start, end` do, share one."""
    for (kind, text), group in groupby(rows, key=lambda row: row[1:]):
        names = re.sub(r"\w+", r"`\g<0>`", ", ".join(name for name, _, _ in group))
        label = f"{names} ({kind})" if names and kind else names or prose(f"`{kind}`", item)
        text = " ".join(prose(text, item).split())
        yield f"- {label}: {text}" if text else f"- {label}"


def prose(text: str, item: griffe.Object) -> str:
    """A docstring's text as Markdown, with links to the other entries that it names."""
    owner = item.parent if item.parent.is_class else item
    counts = Counter(name.rpartition(".")[2] for name in NAMES)
    targets = {f"unmingle.{name}": name for name in NAMES}
    for name in NAMES:
        short = name.rpartition(".")[2]
        if counts[short] == 1 and short != owner.name and short not in owner.members:
            targets[short] = name

    def code(match: re.Match[str]) -> str:
        word = match[2]
        return link(targets[word], word) if word in targets else f"`{word}`"

    return re.sub(r"(``?)(.+?)\1", code, text, flags=re.DOTALL)


def link(name: str, text: str = "") -> str:
    return f"[`{text or name}`](#{anchor(f'unmingle.{name}')})"


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(build(), "utf-8", newline="\n")
