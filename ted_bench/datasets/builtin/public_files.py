"""Public tables that are not distributed with the package, and the loan rules on one of them."""

import os
from collections.abc import Sequence
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd

from ted_bench.core.errors import UnsupportedError, UserError
from ted_bench.datasets import table
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.columns import find_column, find_columns
from ted_bench.datasets.io.files import read_table
from ted_bench.datasets.io.format_inference import ParseOptions, parse_columns
from ted_bench.datasets.io.layout import FileLayout

THYROID_HEADER = (
    "age sex on_thyroxine query_on_thyroxine on_antithyroid sick pregnant thyroid_surgery I131 "
    "query_hypothyroid query_hyperthyroid lithium goitre tumor hypopituitary psych TSH_measured "
    "TSH T3_measured T3 TT4_measured TT4 T4U_measured T4U FTI_measured FTI TBG_measured TBG "
    "referral_source diagnosis"
)
THYROID_COLUMNS = THYROID_HEADER.split()
THYROID_CONDITIONS = {
    "A": "hyperthyroid",
    "B": "T3 toxic",
    "C": "toxic goitre",
    "D": "secondary toxic",
    "E": "hypothyroid",
    "F": "primary hypothyroid",
    "G": "compensated hypothyroid",
    "H": "secondary hypothyroid",
    "I": "increased binding protein",
    "J": "decreased binding protein",
    "K": "non-thyroidal illness",
    "L": "consistent with replacement therapy",
    "M": "underreplaced",
    "N": "overreplaced",
    "O": "antithyroid drugs",
    "P": "I131 treatment",
    "Q": "surgery",
    "R": "discordant assay results",
    "S": "elevated TBG",
    "T": "elevated thyroid hormones",
}
POLLUTANTS = ["CO", "Ozone", "PM10", "PM25", "NO2"]
AIR_COLUMNS = ["Date", "Main Pollutant", *POLLUTANTS]
MAX_HEALTHY_INDEX = 100


def load_ctg(file: str) -> Dataset:
    return table.load(
        _find_file(file, "UCI, DOI 10.24432/C51S4N"),
        "NSP",
        "CLASS",
        sheet="Raw Data",
        group="FileName",
    )


def load_ai4i(file: str) -> Dataset:
    return table.load(
        _find_file(file, "UCI, DOI 10.24432/C5HS5C"),
        "Machine failure",
        ["TWF", "HDF", "PWF", "OSF", "RNF"],
    )


def load_bechdel(file: str) -> Dataset:
    """Omit the titles, which would be a text feature, so that this remains a numeric table."""
    path = _find_file(file, "FiveThirtyEight's bechdel/movies.csv")
    return table.load(path, "binary", "clean_test", drop="title")


def load_edos(file: str | Sequence[str], embedding: str | None = None) -> Dataset:
    return table.load(
        _find_file(file, "EDOS by Kirk et al., github.com/rewire-online/edos"),
        "label_sexist",
        "label_vector",
        features="text",
        embedding=embedding,
    )


def load_heloc(file: str) -> Dataset:
    return load_loan(_find_file(file, "FICO's Explainable Machine Learning Challenge"))


def load_thyroid(file: str | Sequence[str]) -> Dataset:
    """Read UCI's file, or a copy that has a header. `file` may list alternative names."""
    path = _find_file(file, "UCI Thyroid Disease, by the Garvan Institute and J. R. Quinlan")
    raw, _ = read_table(path, FileLayout(header=False), None)
    if raw.shape[1] < len(THYROID_COLUMNS):
        raise UserError(f"{path} has only {raw.shape[1]} columns. Use UCI's thyroid0387.data.")
    frame = raw.iloc[:, : len(THYROID_COLUMNS)].set_axis(THYROID_COLUMNS, axis=1)
    frame = frame[frame["age"] != "age"]
    # A letter is a condition. "H|K[850906002]" is "consistent with H, but more likely K" and an id.
    letters = frame["diagnosis"].str.replace(r".*\||\[.*|-", "", regex=True)
    frame = frame.assign(
        diagnosis=[[THYROID_CONDITIONS.get(letter, letter) for letter in row] for row in letters],
        needs_comment=np.where(letters == "", "no", "yes"),
    )
    return table.load(frame, "needs_comment", "diagnosis")


def load_la_air(file: str) -> Dataset:
    """Concatenate the files that match the pattern `file`, because the EPA exports one per year."""
    frames = []
    for path in _find_files(file, "the US EPA's daily air quality indices for Los Angeles"):
        raw, _ = read_table(path, FileLayout(), "Main Pollutant")
        frames.append(raw[find_columns(raw.columns, AIR_COLUMNS)].set_axis(AIR_COLUMNS, axis=1))
    frame = pd.concat(frames, ignore_index=True)
    indices, _ = parse_columns(frame[POLLUTANTS], ParseOptions())
    frame["unhealthy"] = np.where(indices.max(axis=1) > MAX_HEALTHY_INDEX, "yes", "no")
    return table.load(frame, "unhealthy", "Main Pollutant", day_first=False)


def _find_file(patterns: str | Sequence[str], source: str) -> str:
    return _find_files(patterns, source)[0]


def _find_files(patterns: str | Sequence[str], source: str) -> list[str]:
    """Return the files in TED_BENCH_DATA that match the glob `patterns`, in that order."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    directory = os.path.expanduser(os.environ.get("TED_BENCH_DATA", ""))
    names = [name for pattern in patterns for name in sorted(glob(pattern, root_dir=directory))]
    if not directory or not names:
        raise UnsupportedError(f"Set TED_BENCH_DATA to a directory with {patterns[0]} ({source}).")
    return [str(Path(directory, name)) for name in names]


OUTCOME_COLUMN = "RiskPerformance"
RULE_COLUMNS = ("NumSatisfactoryTrades", "ExternalRiskEstimate", "NetFractionRevolvingBurden")
NO_RECORD_CODE = -9
EXPLANATION_NAMES = tuple(
    f"{trades} trades - {outcome}"
    for trades in ("23 or more", "22 or fewer")
    for outcome in ("passes", "estimate fails", "burden fails", "both fail")
)


def load_loan(path: str | None = None) -> Dataset:
    if path is None:
        raise UnsupportedError(
            "loan needs FICO's HELOC file, which is not distributed. Request heloc_dataset_v1.csv "
            "from FICO's Explainable Machine Learning Challenge (community.fico.com), then add "
            "dataset.path=heloc_dataset_v1.csv."
        )
    raw, separator = read_table(str(path), FileLayout(), OUTCOME_COLUMN)
    features, formats = parse_columns(
        raw.drop(columns=find_column(raw.columns, OUTCOME_COLUMN)),
        ParseOptions(separator=separator),
    )
    if any(dtype.kind != "f" for dtype in features.dtypes) or (features % 1 != 0).any(axis=None):
        raise UserError(
            f"{path} has missing or non-integer values, so it is not FICO's original file. "
            "Cleaned versions leak the label; use the unmodified heloc_dataset_v1.csv."
        )
    features = features[(features != NO_RECORD_CODE).any(axis=1)].reset_index(drop=True)
    trades, estimate, burden = (
        features[find_column(features.columns, name)].to_numpy() for name in RULE_COLUMNS
    )
    has_few_trades = trades <= 22
    estimate_fails = estimate < np.where(has_few_trades, 76, 70)
    burden_fails = burden > np.where(has_few_trades, 78, 63)
    return Dataset(
        features,
        y=(~estimate_fails & ~burden_fails).astype(np.int64),
        label_names=("Bad", "Good"),
        e=4 * has_few_trades + estimate_fails + 2 * burden_fails,
        explanation_names=EXPLANATION_NAMES,
        formats=formats,
    )
