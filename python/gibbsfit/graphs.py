"""Edge lists of common graphs, for the `graph` argument of the estimators."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from numbers import Integral

from gibbsfit._arguments import whole_number

__all__ = ["chain", "grid"]


def chain(
    variables: int | Iterable[Hashable], *, periodic: bool = False
) -> list[tuple[Hashable, Hashable]]:
    """Join each variable to the next, and the last to the first if `periodic`.

    `variables` is their number, or their names in order.
    """
    if isinstance(variables, Integral) or not isinstance(variables, Iterable):
        variables = range(whole_number("variables", variables, 1))
    names = list(variables)
    return list(pairwise(names + names[:1] if periodic and len(names) > 2 else names))


def grid(height: int, width: int, *, periodic: bool = False) -> list[tuple[Hashable, Hashable]]:
    """Join the pixels of a row-major image to their four neighbours, on a torus if `periodic`.

    The horizontal edges come first, then the vertical ones.
    """
    size = whole_number("height", height, 1) * whole_number("width", width, 1)
    rows = [range(start, start + width) for start in range(0, size, width)]
    columns = [range(start, size, width) for start in range(width)]
    return [edge for line in rows + columns for edge in chain(line, periodic=periodic)]
