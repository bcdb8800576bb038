import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from ted_bench.planning.overrides import format_literal
from tests.helpers import make_applications
from tests.planning.helpers import build_cells, build_plan


def test_format_literal_round_trips_any_string():
    random, parser = np.random.default_rng(0), OverridesParser.create()
    tokens = [*"a1 ,=~()[]{}'\"\\$%?:\u00e9", "${x}", "true", "007", "null"]
    for _ in range(300):
        text = "".join(random.choice(tokens, random.integers(1, 7)))
        value = parser.parse_override(f"key={format_literal(text)}").value()
        assert text == "???" or OmegaConf.create({"key": value}).key == text


def test_numeric_experiment_name_stays_a_string():
    plan = build_plan("+experiment=fixed tracking.experiment=1.10")
    assert plan.options.tracking_uri.experiment == "1.10"


def test_plus_prefix_is_optional_for_metrics():
    (cell,) = build_cells("+experiment=fixed +metrics=[f1_macro]")
    assert [metric.name for metric in cell.custom_metrics] == ["f1_macro"]


def test_numeric_column_names_reach_a_loader_with_keyword_arguments(tmp_path, write_file):
    frame = make_applications().assign(**{"2024_01": 1, "1.10": "a"})
    write_file("a.csv", frame.to_csv(index=False))
    write_file(
        "keyword_loader.py",
        "from ted_bench.datasets import table\n"
        "def load(**options): return table.load(label='decision', derive_leaves=2, **options)",
    )
    (dataset,) = build_plan(
        f"dataset=file dataset._target_=keyword_loader.load dataset.path={tmp_path / 'a.csv'} "
        "dataset.categorical=[2024_01] dataset.text=1.10 classifier=tree"
    ).datasets.values()
    assert dataset.formats["2024_01"].kind == "category"
    assert dataset.formats["1.10"].kind == "text"
