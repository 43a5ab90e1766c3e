"""Pieces of messages: lists of values, the nearest spelling, and shortened names."""

import difflib
from collections.abc import Iterable
from typing import Any


def listing(values: Iterable[Any], limit: int = 12) -> str:
    """The first few values, for a message."""
    values = list(values)
    rest = f", ... ({len(values)} in all)" if len(values) > limit else ""
    return ", ".join(map(repr, values[:limit])) + rest


def suggestion(name: Any, valid: Iterable[Any]) -> str:
    """The end of a sentence about an unknown name."""
    by_text = {str(choice).lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(name).lower(), by_text, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean {by_text[nearest[0]]!r}?"
    return f"choose from {listing(by_text.values(), 20)}" if by_text else "there are none"


def short_name(name: object, width: int = 40) -> str:
    """A name or level on one line of at most `width` characters."""
    text = " ".join(str(name).split())
    return text if len(text) <= width else text[: width - 3].rstrip() + "..."
