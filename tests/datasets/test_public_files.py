"""The public datasets, read from files in their publishers' layouts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.datasets.builtin import public_files
from tests.helpers import get_data_file


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TED_BENCH_DATA", str(tmp_path))


def test_thyroid_diagnoses_become_labels_and_reason_sets(tmp_path):
    lines = [
        f"{20 + row},F,{'f,' * 14}{f't,{row},' * 5}f,?,other,{diagnosis}[8408010{row:02}]\n"
        for row, diagnosis in enumerate(["-", "AK", "H|K"] * 5)
    ]
    (tmp_path / "thyroid0387.data").write_text("".join(lines))
    dataset = public_files.load_thyroid(["thyroid0387.data", "thyroid.csv.gz"])
    assert [dataset.label_names[label] for label in dataset.y] == ["no", "yes", "yes"] * 5
    assert [dataset.reason_sets[code] for code in dataset.e[:3]] == [
        (),
        ("hyperthyroid", "non-thyroidal illness"),
        ("non-thyroidal illness",),
    ]


def test_yearly_air_files_are_concatenated_without_the_overall_index(tmp_path):
    ozone = np.arange(95, 107)
    for year in (2019, 2020):
        columns = {
            "Date": [f"01/{day:02}/{year}" for day in range(1, 13)],
            "Overall AQI Value": ozone,
            "Main Pollutant": ["Ozone", "PM2.5"] * 6,
            "CO": 5,
            "Ozone": ozone,
            "PM10": [".", 20, 30] * 4,
            "PM25": 60,
            "NO2": 30,
        }
        pd.DataFrame(columns).to_csv(tmp_path / f"la_air_{year}.csv", index=False)
    dataset = public_files.load_la_air("la_air*.csv")
    assert list(dataset.features) == ["Date", "CO", "Ozone", "PM10", "PM25", "NO2"]
    assert dataset.y.tolist() == (ozone > 100).tolist() * 2
    assert dataset.features["Date"].max() == pd.Timestamp("2020-01-12")


def test_missing_file_error_names_the_publishers_file():
    with pytest.raises(UserError, match=r"TED_BENCH_DATA .*thyroid0387\.data"):
        public_files.load_thyroid(["thyroid0387.data", "thyroid.csv.gz"])


@pytest.mark.parametrize(
    ("load", "filename", "label", "feature_count"),
    [
        (public_files.load_thyroid, "thyroid.csv.gz", "needs_comment", 29),
        (public_files.load_la_air, "la_air.csv", "unhealthy", 6),
    ],
)
def test_real_file_retains_every_feature(load, filename, label, feature_count):
    path = Path(get_data_file(filename)).resolve()
    dataset = load(str(path))
    assert dataset.features.shape[1] == feature_count
    assert dataset.y.tolist() == (pd.read_csv(path)[label] == "yes").tolist()
