"""Checks of arguments, with errors that name the cause and the nearest valid spelling."""

import inspect
import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from gibbsfit._types import Floats, RandomState
from gibbsfit._wording import suggestion


def choice(name: str, value: Any, valid: Collection[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"unknown {name} {value!r}; {suggestion(value, valid)}")
    return value


def whole_number(name: str, value: Any, minimum: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    if int(value) >= 2**64:
        raise ValueError(f"{name} is too large: {value}")
    return int(value)


def real_number(name: str, value: Any, *, positive: bool = False) -> float:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not math.isfinite(value) or value < 0 or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def finite_array(name: str, value: Any, shape: tuple[int | None, ...]) -> Floats:
    """A float array of the given shape, in which None allows any length."""
    array = np.asarray(value, dtype=np.float64, order="C")
    if array.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    ):
        wanted_shape = str(shape).replace("None", "any")
        raise ValueError(f"{name} must have shape {wanted_shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return array


def row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = finite_array("sample_weight", sample_weight, (n_rows,))
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative")
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least one must be positive")
    return weights


def seed_from(random_state: RandomState) -> int:
    """A seed for the crate. A whole number is its own seed."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8), "little")
    return whole_number("random_state", random_state)


class Configurable(BaseEstimator):  # type: ignore[misc]
    """An object with scikit-learn's parameter protocol that corrects misspelt arguments."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        cls._refuse_unknown(kwargs, TypeError)
        return object.__new__(cls)

    def set_params(self, **params: Any) -> Self:
        """Set constructor arguments, nested ones as in `learner__n_particles`."""
        self._refuse_unknown([name.partition("__")[0] for name in params], ValueError)
        super().set_params(**params)
        return self

    @classmethod
    def _refuse_unknown(cls, names: Iterable[str], error: type[Exception]) -> None:
        _, *parameters = inspect.signature(cls.__init__).parameters.values()
        valid = [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        for name in names:
            if name not in valid:
                raise error(f"{cls.__name__} has no argument {name!r}; {suggestion(name, valid)}")
