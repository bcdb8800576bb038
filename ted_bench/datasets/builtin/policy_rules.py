"""The applicants and the rules of the synthetic lending policy."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

OPERATORS: dict[str, Callable[..., pd.Series]] = {
    ">": operator.gt,
    "<": operator.lt,
    "!=": operator.ne,
}
CALIBRATION_ROW_COUNT = 50_000


def draw_applicants(row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    def draw_lognormal(median: float | np.ndarray, sigma: float, decimals: int = 0) -> np.ndarray:
        return (median * rng.lognormal(0, sigma, row_count)).round(decimals)

    def draw_category(shares: dict[str, float]) -> pd.Categorical:
        codes = rng.choice(len(shares), row_count, p=list(shares.values()))
        return pd.Categorical.from_codes(codes, pd.Index(list(shares), dtype="str"))

    income = draw_lognormal(55_000, 0.45)
    property_value, credit_limit = draw_lognormal(4.5 * income, 0.3), draw_lognormal(9_000, 0.6)
    return pd.DataFrame(
        {
            "income": income,
            "debt": draw_lognormal(0.25 * income, 0.45),
            "credit_score": rng.normal(690, 55, row_count).clip(300, 850).round(),
            "loan_amount": (property_value * rng.beta(9, 4, row_count)).round(),
            "property_value": property_value,
            "card_balance": (credit_limit * rng.beta(2, 3, row_count)).round(),
            "credit_limit": credit_limit,
            "savings": draw_lognormal(12_000, 0.9),
            "years_employed": draw_lognormal(5, 0.8, 2),
            "years_at_address": draw_lognormal(4, 0.8, 2),
            "years_of_credit": draw_lognormal(11, 0.5, 2),
            "days_since_arrears": draw_lognormal(900, 0.8),
            "product": draw_category({"buy-to-let": 0.2, "insured": 0.15, "standard": 0.65}),
            "region": draw_category(dict.fromkeys(["east", "north", "south", "west"], 0.25)),
        }
    )


@dataclass(frozen=True)
class Condition:
    term: str  # A column, or the ratio "a / b" of two columns.
    operator: str
    value: float | str | None = None  # None until the threshold is calibrated.

    def __str__(self) -> str:
        return f"{self.term} {self.operator} {self.value}"

    def compute_term(self, features: pd.DataFrame) -> pd.Series:
        numerator, _, denominator = self.term.partition(" / ")
        return features[numerator] / features[denominator] if denominator else features[numerator]

    def match_rows(self, features: pd.DataFrame) -> np.ndarray:
        return OPERATORS[self.operator](self.compute_term(features), self.value).to_numpy()


@dataclass(frozen=True)
class Rule:
    """An application that meets all `conditions` is declined for `reason`."""

    reason: str
    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def match_rows(self, features: pd.DataFrame) -> np.ndarray:
        return np.all([condition.match_rows(features) for condition in self.conditions], axis=0)


_NAMED_RULES: dict[str, list[tuple[str, ...]]] = {
    "debt too high": [("debt / income", ">")],
    "poor credit score": [("product", "!=", "insured"), ("credit_score", "<")],
    "too little equity": [("loan_amount / property_value", ">")],
    "reliance on cards": [("card_balance / credit_limit", ">"), ("savings", "<")],
    "short employment": [("years_employed", "<")],
    "loan too large": [("loan_amount / income", ">")],
    "recent arrears": [("days_since_arrears", "<")],
    "thin credit file": [("years_of_credit", "<"), ("years_at_address", "<")],
}
# Each pair of these is a further rule, so the columns are the same for any number of reasons.
_RISK_FACTORS = {
    "low income": Condition("income", "<"),
    "low savings": Condition("savings", "<"),
    "high debt": Condition("debt", ">"),
    "recent move": Condition("years_at_address", "<"),
    "large loan": Condition("loan_amount", ">"),
    "low score": Condition("credit_score", "<"),
    "high balance": Condition("card_balance", ">"),
    "new job": Condition("years_employed", "<"),
    "low limit": Condition("credit_limit", "<"),
    "past arrears": Condition("days_since_arrears", "<"),
    "new to credit": Condition("years_of_credit", "<"),
}
UNCALIBRATED_RULES = (
    *(Rule(name, tuple(Condition(*item) for item in rule)) for name, rule in _NAMED_RULES.items()),
    *(
        Rule(f"{first} and {second}", (_RISK_FACTORS[first], _RISK_FACTORS[second]))
        for first, second in combinations(_RISK_FACTORS, 2)
        if (first, second) != ("recent move", "new to credit")  # This is "thin credit file".
    ),
)


def calibrate_rules(shares: np.ndarray) -> tuple[Rule, ...]:
    """Set the thresholds so that rule k is the first to match `shares[k]` of all applicants."""
    remaining = draw_applicants(CALIBRATION_ROW_COUNT, np.random.default_rng(0))
    rules = []
    for rule, share in zip(UNCALIBRATED_RULES, shares, strict=False):
        matches, conditions = remaining, []
        for index, condition in enumerate(rule.conditions):
            if condition.value is None:
                # The conditions that are left each keep an equal fraction of the rows.
                rule_fraction = min(1, share * CALIBRATION_ROW_COUNT / len(matches))
                fraction = rule_fraction ** (1 / (len(rule.conditions) - index))
                quantile = fraction if condition.operator == "<" else 1 - fraction
                threshold = condition.compute_term(matches).quantile(quantile)
                condition = replace(condition, value=float(f"{threshold:.3g}"))
            conditions.append(condition)
            if (is_match := condition.match_rows(matches)).any():  # A tiny share may have no row.
                matches = matches[is_match]
        rules.append(Rule(rule.reason, tuple(conditions)))
        remaining = remaining[~rules[-1].match_rows(remaining)]
    return tuple(rules)
