"""The tables of benchmarks/rules.py: public ones, and policies whose true reasons are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ted_bench.datasets.builtin import public_files, retention
from ted_bench.datasets.builtin.policy import build_policy
from ted_bench.datasets.dataset import Dataset

OVERRIDE_RATE, MISCODING_RATE = 0.03, 0.05
FRESH_POLICY_ROWS = 20_000


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame  # the features, "label" and "reason"
    true_reasons: pd.DataFrame | None = None  # a boolean column for each reason of a policy


def convert_dataset(dataset: Dataset) -> pd.DataFrame:
    reasons = [list(dataset.reason_sets[code]) for code in dataset.e]
    return dataset.features.assign(label=np.array(dataset.label_names)[dataset.y], reason=reasons)


def shuffle_dataset(load: Callable[[], Dataset], row_count: int, seed: int) -> Table:
    return Table(convert_dataset(load()).sample(frac=1, random_state=seed, ignore_index=True))


def load_binary_ctg() -> Dataset:
    ctg = public_files.load_ctg("CTG.xls")
    labels = np.where(ctg.y == np.bincount(ctg.y).argmax(), "normal", "not normal")
    patterns = [f"pattern {ctg.explanation_names[code]}" for code in ctg.e]
    return Dataset(ctg.features.loc[:, "LB":"Tendency"], labels, e=patterns)


def draw_builtin_policy(row_count: int, seed: int) -> Table:
    policy = build_policy(
        row_count + FRESH_POLICY_ROWS, 5, label_noise=OVERRIDE_RATE, reason_noise=MISCODING_RATE
    )
    dataset = policy.draw_sample(seed)
    return Table(convert_dataset(dataset), policy.find_true_reasons(dataset.features))


def record_decisions(
    features: pd.DataFrame, rules: dict[str, pd.Series], rng: np.random.Generator
) -> Table:
    """Record the first reason that holds. Overridden and miscoded rows get a random one."""
    holds, row_count = pd.DataFrame(rules), len(features)
    is_overridden = rng.random(row_count) < OVERRIDE_RATE
    is_rejected = holds.any(axis=1) != is_overridden
    first_indices = holds.to_numpy().argmax(axis=1)
    is_miscoded = rng.random(row_count) < MISCODING_RATE
    offsets = np.where(is_overridden, rng.integers(0, len(rules), row_count), 0)
    offsets += is_miscoded * rng.integers(1, len(rules), row_count)
    reasons = holds.columns[(first_indices + offsets) % len(rules)].where(is_rejected, "")
    labels = np.where(is_rejected, "reject", "accept")
    return Table(features.assign(label=labels, reason=reasons), holds)


def draw_lending(row_count: int, seed: int) -> Table:
    """Four reasons in five rules: two ratios, a score by product, and a ratio with a tenure."""
    rng, size = np.random.default_rng(seed), row_count + FRESH_POLICY_ROWS
    income, value = rng.lognormal(10.9, 0.5, size).round(), rng.lognormal(12.3, 0.5, size).round()
    table = pd.DataFrame(
        {
            "income": income,
            "debt": (income * rng.gamma(5, 0.058, size)).round(),
            "value": value,
            "amount": (value * rng.normal(0.78, 0.12, size)).round(),
            "score": rng.normal(700, 62, size).round(),
            "savings": rng.lognormal(9.3, 1, size).round(),
            "years employed": rng.exponential(6, size).round(1),
            "age": rng.integers(21, 75, size),
            "product": rng.choice(["fixed", "variable", "insured"], size, p=[0.5, 0.25, 0.25]),
            "region": rng.choice(["North", "South", "East", "West"], size),
        }
    )
    is_insured = table["product"] == "insured"
    rules = {
        "debt too high": table["debt"] / table["income"] > 0.45,
        "credit history": table["score"] < np.where(is_insured, 580, 630),
        "too little equity": table["amount"] / table["value"] > 0.95,
        "no reserves": (table["years employed"] < 2) & (table["savings"] / table["amount"] < 0.04),
    }
    return record_decisions(table, rules, rng)


def draw_claims(row_count: int, seed: int) -> Table:
    """Four reasons in five rules, with dates, a set of categories and missing values."""
    rng, size = np.random.default_rng(seed), row_count + FRESH_POLICY_ROWS
    incident = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, size), "D")
    insured = rng.lognormal(9.8, 0.6, size).round(-2)
    causes = ["collision", "theft", "fire", "flood", "hail", "vandalism"]
    table = pd.DataFrame(
        {
            "incident": incident,
            "reported": incident + pd.to_timedelta(rng.exponential(13, size).round(), "D"),
            "sum insured": insured,
            "claimed": (insured * rng.beta(2, 3, size)).round(),
            "cause": rng.choice(causes, size),
            "plan": rng.choice(["basic", "plus", "premium"], size),
            "earlier claims": rng.poisson(1, size),
            "estimate": np.where(rng.random(size) < 0.2, np.nan, rng.lognormal(8, 1, size).round()),
            "driver age": rng.integers(18, 85, size),
        }
    )
    rules = {
        "reported late": (table["reported"] - table["incident"]).dt.days > 30,
        "peril not covered": table["cause"].isin(["flood", "hail"]) & (table["plan"] == "basic"),
        "suspected fraud": (table["claimed"] / table["sum insured"] > 0.75)
        | (table["earlier claims"] > 3),
        "no estimate": table["estimate"].isna() & (table["claimed"] > 8000),
    }
    return record_decisions(table, rules, rng)


def draw_shipments(row_count: int, seed: int) -> Table:
    """Four reasons in five rules, with a product, a range, and thresholds that are not round."""
    rng, size = np.random.default_rng(seed), row_count + FRESH_POLICY_ROWS
    declared = rng.lognormal(5, 0.7, size).round(1)
    table = pd.DataFrame(
        {
            "length [cm]": rng.integers(40, 240, size),
            "width [cm]": rng.integers(30, 140, size),
            "declared [kg]": declared,
            "weighed [kg]": (declared + rng.normal(0, 12, size)).clip(1).round(1),
            "temperature [C]": rng.normal(5, 1.8, size).round(1),
            "distance [km]": rng.lognormal(6, 0.8, size).round(),
            "value": rng.lognormal(7, 1.2, size).round(),
            "carrier": rng.choice(["road", "rail", "air"], size),
        }
    )
    rules = {
        "oversize": table["length [cm]"] * table["width [cm]"] > 22_750,
        "underdeclared": table["weighed [kg]"] - table["declared [kg]"] > 17.35,
        "cold chain broken": ~table["temperature [C]"].between(1.7, 8.2),
        "too heavy to fly": (table["carrier"] == "air") & (table["weighed [kg]"] > 227),
    }
    return record_decisions(table, rules, rng)


# Each function takes the training row count and a seed. The training rows come first.
POLICIES: dict[str, Callable[[int, int], Table]] = {
    "lending": draw_lending,
    "claims": draw_claims,
    "shipments": draw_shipments,
    "dataset=policy": draw_builtin_policy,
}
TABLES = POLICIES | {
    "AI4I": partial(shuffle_dataset, partial(public_files.load_ai4i, "ai4i2020.csv")),
    "Retention": partial(shuffle_dataset, retention.load),
    "CTG": partial(shuffle_dataset, load_binary_ctg),
    "thyroid": partial(shuffle_dataset, partial(public_files.load_thyroid, "thyroid.csv.gz")),
}
