"""What the settings objects of learners and optimisers share: their form for the crate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from gibbsfit._arguments import Configurable, choice, flag, real_number, whole_number

# The crate checks ranges. Types are checked here, where the message can name the argument.
_CHECKS: dict[Any, Callable[[str, Any], Any]] = {
    bool: flag,
    int: whole_number,
    float: real_number,
    bool | None: lambda name, value: None if value is None else flag(name, value),
    int | None: lambda name, value: None if value is None else whole_number(name, value),
    float | None: lambda name, value: None if value is None else real_number(name, value),
}


@dataclass(repr=False)
class Settings(Configurable):
    """Named settings that the crate understands."""

    name: ClassVar[str]

    def _for_crate(self) -> dict[str, Any]:
        values = {f.name: _CHECKS[f.type](f.name, getattr(self, f.name)) for f in fields(self)}
        return {"name": self.name, **values}


def for_crate(
    argument: str, value: Any, kind: type[Settings], by_name: Mapping[str, Callable[[], Settings]]
) -> dict[str, Any]:
    """The crate's form of a name or a settings object."""
    if isinstance(value, str):
        value = by_name[choice(argument, value, by_name)]()
    if not isinstance(value, kind):
        raise ValueError(
            f"{argument} must be a name or an instance of a class in {kind.__module__}, "
            f"not {value!r}"
        )
    return value._for_crate()
