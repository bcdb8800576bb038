import re

from ted_bench.core.settings import ExplanationOrigin
from ted_bench.summaries import data_description
from tests.analysis.factories import analyze, make_runs


def test_title_is_the_table_name_unless_it_is_ambiguous():
    runs = make_runs(dataset="iris") + make_runs(params={"dataset.label": "paid"})
    runs += make_runs(fingerprint="a" * 16, params={"dataset.label": "sold"})
    titles = data_description.build_dataset_titles(analyze(runs))
    assert list(titles.values()) == ["iris", "loans label=paid", "loans label=sold"]


def test_unpaired_seeds_are_listed_with_their_arm():
    (line,) = data_description.describe_unpaired_seeds(analyze(make_runs(seeds=[3, 7])))
    assert line.startswith("loans, tree, none, cartesian:")
    assert re.findall(r"\d+", line) == ["2", "3", "7"]


def test_leaked_explanations_have_a_caveat_that_names_the_alternative():
    assert "iris_train_only" in data_description.ORIGIN_CAVEATS[ExplanationOrigin.LEAKED]
