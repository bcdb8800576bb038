import pytest

from ted_bench import UserError
from ted_bench.core.settings import SplitKind
from ted_bench.workflows.spec import (
    RawOverride,
    RecallTarget,
    flatten_keywords,
    parse_settings,
    render_override,
)
from tests.workflows.tables import make_spec


def test_recall_target_label_may_contain_equals_sign():
    assert RecallTarget.parse("a=b=0.9") == RecallTarget("a=b", 0.9)


@pytest.mark.parametrize("text", ["0.9x", "fraud=0", "fraud=90"])
def test_recall_target_rejects_invalid_fraction(text):
    with pytest.raises(UserError, match=f"--recall {text}"):
        RecallTarget.parse(text)


@pytest.mark.parametrize(("label", "expected_code"), [("Fail", 1), ("FINE", 2)])
def test_find_label_code_prefers_exact_case(label, expected_code):
    assert RecallTarget(label, 0.9).find_label_code(("fail", "Fail", "fine")) == expected_code


def test_find_label_code_rejects_unknown_label():
    with pytest.raises(UserError, match="'fraud'"):
        RecallTarget("fraud", 0.9).find_label_code(("fail", "fine"))


@pytest.mark.parametrize(
    ("overrides", "fields", "flag"),
    [
        (["seed=1"], {"seed_count": 3}, "--seeds"),
        ([], {"seed_count": 0}, "--seeds"),
        ([], {"minutes": 0}, "--minutes"),
    ],
)
def test_audit_spec_rejects_invalid_flag(overrides, fields, flag):
    with pytest.raises(UserError, match=flag):
        make_spec(None, *overrides, **fields)


def test_command_omits_store_and_scheduler():
    spec = make_spec(None, "tracking.uri=postgresql://me:s3cret@db/runs", "dask_scheduler=host")
    expected = "ted-bench fit DataFrame --label=decision dataset.explanation=reason"
    assert spec.format_command("fit") == expected


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("++tune=True", {"tune": True}),
        ("classifier=glob(f*)", {"classifier": RawOverride("classifier=glob(f*)")}),
        ("~classifier.gamma", {"classifier.gamma": RawOverride("~classifier.gamma")}),
        ("+experiment=paper", {"experiment": RawOverride("+experiment=paper")}),
    ],
)
def test_parse_types_the_values_that_workflows_read(override, expected):
    assert parse_settings([override], []) == expected


def test_parse_rejects_override_without_value():
    with pytest.raises(UserError, match="'HDF'"):
        parse_settings(["HDF"], [])


def test_parse_rejects_key_set_by_flag_and_override():
    with pytest.raises(UserError, match=r"dataset\.drop"):
        parse_settings(["+dataset.drop=a"], [("dataset.drop", "b")])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (range(5), "key=range(5)"),
        (range(2, 9, 3), "key=range(2,9,3)"),
        ([False, True], "key=false,true"),
        (("a", "b c"), 'key=[a,"b c"]'),
        (SplitKind.GROUP, "key=group"),
        ({"method": "blend"}, "key={method:blend}"),
        (RawOverride("+key=${seed}"), "+key=${seed}"),
    ],
)
def test_render_override(value, expected):
    assert render_override("key", value) == expected


def test_render_rejects_empty_sweep():
    with pytest.raises(UserError, match="weighting"):
        render_override("weighting", [])


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"classifier__max_depth": {3}}, {"classifier.max_depth": [3]}),
        ({"tracking": {"experiment": "x"}}, {"tracking.experiment": "x"}),
        ({"tracking_uri": "a.db"}, {"tracking.uri": "a.db"}),
        ({"dataset": {"drop": ["a", "b"]}}, {"dataset.drop": ("a", "b")}),
        ({"main": {"method": "blend"}}, {"main": ({"method": "blend"},)}),
    ],
)
def test_flatten_keywords(keywords, expected):
    assert dict(flatten_keywords(keywords)) == expected
