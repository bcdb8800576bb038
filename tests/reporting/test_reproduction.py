from dataclasses import replace

import pytest

from ted_bench.reporting.html.reproduction import build_reproduction_steps
from tests.analysis.factories import analyze, make_runs


def test_tracking_overrides_are_removed():
    runs = make_runs(command="ted-bench run tracking.uri=sqlite:///a.db 'seed=range(6)'")
    steps = build_reproduction_steps(analyze(runs), seed=2)
    assert steps.commands == ["ted-bench run 'seed=range(6)'", "ted-bench report --seed 2"]
    assert steps.incomplete_command_count == 0


def test_libraries_of_plugins_are_required():
    runs = [replace(run, tags={"libraries": "lightgbm=4.6.0"}) for run in make_runs()]
    (requirement,) = build_reproduction_steps(analyze(runs), seed=0).requirements
    assert "lightgbm==4.6.0" in requirement


def test_object_that_was_passed_to_sweep_is_required():
    key = "object:Ridge:12ab"
    runs = make_runs(command=f"ted-bench run classifier={key}", params={"classifier._target_": key})
    (requirement,) = build_reproduction_steps(analyze(runs), seed=0).requirements
    assert " Ridge." in requirement


@pytest.mark.parametrize("quote", ["'", ""], ids=["inside_quotation", "outside_quotation"])
def test_truncated_command_is_omitted_and_counted(quote):
    truncated = f"ted-bench run {quote}dataset.drop={'column,' * 1000}{quote}"[:4000]
    runs = make_runs(command="ted-bench run") + make_runs(classifier="svm", command=truncated)
    steps = build_reproduction_steps(analyze(runs), seed=0)
    assert steps.commands == ["ted-bench run", "ted-bench report"]
    assert steps.incomplete_command_count == 1
