"""`ramscan paper radii`."""

from pathlib import Path
from typing import Annotated

import typer

from ..common.options import Bits


def radii(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image file.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", help="`.npy` gets the radii, `.png` a grey image."
        ),
    ],
    window: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS")] = "16x16",
    limit: Annotated[int, typer.Option(help="The maximum shift, 1 to 255.")] = 16,
    threshold: Annotated[
        int | None,
        typer.Option(help="Binarize at this grey level; by default exact greys are compared."),
    ] = None,
    bits: Bits = None,
) -> None:
    """Map the periodicity radius of your own image."""
    from ...workflows import map_periodicity

    values = map_periodicity(
        image, output, window=window, limit=limit, threshold=threshold, bits=bits
    )
    print(f"Wrote {output}: {(values < limit).mean():.1%} of windows repeat nearer than {limit}")
