"""What every estimator checks."""

from numbers import Integral, Real
from typing import Any

from sklearn.exceptions import NotFittedError

from foveal.errors import FovealError


class NotFitted(FovealError, NotFittedError):
    """An estimator was used before `fit`."""


def require_fitted(estimator: Any, attribute: str) -> None:
    if not hasattr(estimator, attribute):
        raise NotFitted(f"This {type(estimator).__name__} has learned nothing yet. Call fit first.")


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise FovealError(f"{name} must be a whole number, {least} or more; got {value!r}.")


def require_between(name: str, value: Any, low: float, high: float) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise FovealError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}.")
