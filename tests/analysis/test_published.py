import pytest

from ted_bench.analysis.published import find_published_scores
from tests.analysis.factories import analyze, make_runs


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, (91.2, 85.55, 81.25)),
        ({"classifier.max_depth": "3"}, None),
        ({"dataset.test_size": "0.5"}, None),
        ({"dataset.folds": "5"}, None),
        ({"dataset.sample": "3000"}, None),
    ],
)
def test_published_scores_require_the_published_settings(params, expected):
    published_params = {"classifier.max_depth": "5", "dataset.scale": "false"}
    (arm,) = analyze(make_runs(dataset="retention", params=published_params | params)).study.arms
    assert find_published_scores(arm) == expected


def test_published_scores_do_not_apply_under_a_remedy():
    params = {"classifier.max_depth": "5", "dataset.scale": "false"}
    runs = make_runs({"resampling": "under"}, dataset="retention", params=params)
    assert find_published_scores(analyze(runs).study.arms[0]) is None
