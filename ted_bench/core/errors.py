"""The expected error types, and checks that raise them. Any other exception is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, TypeVar

from ted_bench.core.text import format_list, format_value

if TYPE_CHECKING:
    import pandas as pd


class UserError(ValueError):
    """Invalid input. The message names the cause and the remedy."""


class StoreError(RuntimeError):
    """The MLflow store is unreachable, full, locked or otherwise unusable."""


class ExecutorError(RuntimeError):
    """The Dask scheduler is unreachable or was lost."""


class UnsupportedError(UserError):
    """An unsupported combination of settings. A sweep skips the cell and prints the message."""


class SweepFailed(RuntimeError):
    """Some trials failed. `runs` is the DataFrame of those that finished."""

    def __init__(self, message: str, runs: "pd.DataFrame | None" = None) -> None:
        super().__init__(message)
        self.runs = runs


def build_unknown_name_error(kind: str, name: object, choices: Iterable[object]) -> UserError:
    by_casefold = {str(choice).casefold(): choice for choice in choices}
    matches = get_close_matches(str(name).casefold(), by_casefold, n=1)
    hint = f" Did you mean {by_casefold[matches[0]]!r}?" if matches else ""
    return UserError(
        f"Unknown {kind} {name!r}.{hint}\nChoose from: {format_list(by_casefold.values())}."
    )


Choice = TypeVar("Choice", bound=str)


def check_choice(key: str, value: object, choices: Iterable[Choice]) -> Choice:
    for choice in choices:
        if value == choice:
            return choice
    raise build_unknown_name_error(key, value, map(str, choices))


def check_boolean(key: str, value: object) -> bool:
    if isinstance(value, bool):
        return value
    raise UserError(f"{key}={format_value(value)} is not valid. Choose from: true, false.")


def check_integer(key: str, value: object, low: int = 0, high: int = 2**32 - 1) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and low <= value <= high:
        return value
    raise UserError(
        f"{key}={format_value(value)} is not valid. Expected an integer from {low} to {high}."
    )


def check_fraction(
    key: str, value: object, *, allow_zero: bool = True, allow_one: bool = True
) -> float:
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and (0 < value < 1 or (allow_zero and value == 0) or (allow_one and value == 1))
    ):
        return float(value)
    raise UserError(
        f"{key}={format_value(value)} is not valid. Expected a number "
        f"{'>=' if allow_zero else '>'} 0 and {'<=' if allow_one else '<'} 1."
    )
