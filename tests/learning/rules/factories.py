"""A small lending policy whose true reasons are known for every row."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from ted_bench import TEDClassifier


def draw_applicants(row_count, seed):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(8, 0.5, row_count).round()
    return pd.DataFrame(
        {
            "income": income,
            "debt": (income * rng.uniform(0.05, 0.55, row_count)).round(),
            "score": rng.integers(560, 800, row_count),
            "product": rng.choice(["Insured", "Standard", "Flexible"], row_count),
            "age": rng.integers(20, 70, row_count),
        }
    )


def find_true_reasons(X):
    return pd.DataFrame(
        {
            "debt": X["debt"] / X["income"] > 0.45,
            "history": (X["score"] < 630) & (X["product"] != "Insured"),
        }
    )


def record_first_reasons(true_reasons):
    """Return the labels, and each declined row's first reason."""
    is_declined = true_reasons.any(axis=1)
    return np.where(is_declined, "decline", "approve"), true_reasons.idxmax(axis=1).where(
        is_declined, ""
    )


def fit_rules(X, y, explanations, **options):
    """Fit with a classifier that reads only the first column, so that X may have any types."""
    first_column = make_column_transformer(("passthrough", [0]))
    estimator = make_pipeline(first_column, DecisionTreeClassifier(max_depth=2))
    return TEDClassifier(estimator, method="rules", random_state=0, **options).fit(
        X, y, explanations
    )


def get_rule_texts(classifier):
    return classifier.rules_.groupby("reason")["rule"].agg(sorted).to_dict()


def get_listed_reasons(table, reasons):
    listed = table.filter(regex=r"^reason_\d+$")
    return pd.DataFrame({reason: (listed == reason).any(axis=1) for reason in reasons})
