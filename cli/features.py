"""`ramscan features` and `ramscan cluster`."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .common.options import Bits


class OperatorName(StrEnum):
    dots = "dots"
    gabor = "gabor"
    cooccurrence = "cooccurrence"


ImageFile = Annotated[Path, typer.Argument(metavar="IMAGE", help="An image file.")]
Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="OUT", help="A .png file, a .npy file or a directory."),
]
OperatorOption = Annotated[
    OperatorName, typer.Option(help="Dot-pattern cells, Gabor energy or co-occurrence matrices.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Change one of the operator's settings, such as `sigmas=4,6,9`. May be repeated.",
    ),
]


def features(
    image: ImageFile,
    output: Output,
    operator: OperatorOption = OperatorName.dots,
    overrides: Overrides = None,
    bits: Bits = None,
) -> None:
    """Compute 24 texture features at every pixel of an image.

    `OUT.npy` gets an array shaped (rows, columns, features), and `OUT.png` an image of each
    feature. A directory gets both, and for the dot operator a table of the spots found.
    """
    from ..workflows import extract_features

    values, paths = extract_features(
        image, output, operator=operator.value, overrides=_parse_overrides(overrides), bits=bits
    )
    rows, columns, count = values.shape
    print(f"{count} features at {rows}x{columns} pixels (rows x columns)")
    print(*(f"Wrote {path}" for path in paths), sep="\n")


def cluster(
    image: ImageFile,
    output: Output,
    clusters: Annotated[
        int, typer.Option("--clusters", "-k", metavar="K", help="The number of textures.")
    ] = 2,
    operator: OperatorOption = OperatorName.dots,
    overrides: Overrides = None,
    bits: Bits = None,
    truth: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Score against these labels: an image with a colour for each, or a .npy file.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds K-means and its sample of pixels.")] = 0,
) -> None:
    """Split an image into textures by K-means, with no training.

    `OUT.png` gets an image with a colour for each cluster, `OUT.npy` an array of cluster
    indices, and a directory both. Cluster 0 is the largest.
    """
    from ..media.results import count_labels, format_class_shares
    from ..workflows import cluster_image

    labels, accuracy, paths = cluster_image(
        image,
        output,
        clusters=clusters,
        operator=operator.value,
        overrides=_parse_overrides(overrides),
        bits=bits,
        truth=truth,
        seed=seed,
    )
    names = [f"cluster {index}" for index in range(clusters)]
    print(format_class_shares(count_labels(labels, clusters), names))
    if truth:
        print(f"{accuracy:.1%} of the pixels agree with {truth}")
    print(*(f"Wrote {path}" for path in paths), sep="\n")


def _parse_overrides(overrides: list[str] | None) -> dict[str, Any]:
    """Parse `NAME=VALUE` strings. Commas separate list items."""
    from ..support.errors import InputError

    settings = {}
    for override in overrides or []:
        name, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {override!r}")
        values = [_parse_value(token) for token in text.strip("[]() ").replace(",", " ").split()]
        settings[name.strip().replace("-", "_")] = values[0] if len(values) == 1 else values
    return settings


def _parse_value(token: str) -> Any:
    for parse in (int, float):
        with suppress(ValueError):
            return parse(token)
    return {"true": True, "false": False}.get(token.lower(), token)
