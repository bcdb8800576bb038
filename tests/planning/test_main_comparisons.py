import pytest

from ted_bench import UserError
from tests.planning.helpers import build_plan

HEADER = "# @package _global_\ndefaults: [override /dataset: iris, override /classifier: tree]\n"


@pytest.fixture(autouse=True)
def presets(write_file):
    write_file(
        "experiment/custom.yaml",
        HEADER + "main: [{method: blend}, {method: marginal}]\n"
        "hydra: {sweeper: {params: {method: 'blend,marginal,cartesian'}}}",
    )
    write_file("experiment/typo.yaml", HEADER + "main: {method: blnd}")


def test_narrowed_preset_keeps_its_family(tmp_path):
    full = build_plan("+experiment=custom", tmp_path).main_families
    narrowed = build_plan("+experiment=custom method=blend", tmp_path).main_families
    assert len(full) == 2
    assert len(narrowed) == 1
    assert narrowed.items() <= full.items()


@pytest.mark.parametrize("override", ["method=cartesian", "ted=false", "explanations.noise=0.1"])
def test_override_can_remove_all_main_cells_of_a_preset(tmp_path, override):
    assert build_plan(f"+experiment=custom {override}", tmp_path).main_families == {}


@pytest.mark.parametrize(
    "overrides", ["custom method=cartesian main=[{method:blend}]", "typo seed=1 workers=1"]
)
def test_selector_without_a_cell_is_rejected(tmp_path, overrides):
    with pytest.raises(UserError, match=r"main.*method=ble?nd"):
        build_plan(f"+experiment={overrides}", tmp_path)
