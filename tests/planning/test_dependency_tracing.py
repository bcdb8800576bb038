"""An edit to any code that a trial runs changes the trial's id and its result."""

import os
import shutil
import subprocess
import sys

import pytest

from ted_bench.planning.dependency_tracing import trace_dependencies
from tests.helpers import ROOT
from tests.planning.helpers import PLUGINS, build_plan, run_in_process

CLASSIFIER_TEMPLATE = """
from sklearn.tree import DecisionTreeClassifier
{module_import}

class CustomTree(DecisionTreeClassifier):
    def __init__(self, get_depth=None, random_state=None):
        super().__init__(random_state=random_state)
        self.get_depth = get_depth

    def fit(self, X, y):
        {local_import}
        self.max_depth = {depth}
        return super().fit(X, y)
"""
# The ways for the classifier to read its depth from constants.py.
ROUTES = {
    "module import": {"module_import": "from constants import DEPTH", "depth": "DEPTH"},
    "local import": {"local_import": "import constants", "depth": "constants.DEPTH"},
    "submodule": {"module_import": "from package import inner", "depth": "inner.DEPTH"},
    "get_method": {
        "depth": "self.get_depth()",
        "yaml": "get_depth: {_target_: hydra.utils.get_method, path: constants.get_depth}",
    },
    "literal name": {"depth": "__import__('constants').DEPTH"},
    "computed name": {"depth": "__import__('con' + 'stants').DEPTH"},
}


@pytest.mark.parametrize("route", ROUTES)
def test_edited_dependency_changes_the_result(tmp_path, write_file, route):
    fields = {"module_import": "", "local_import": "", "yaml": ""} | ROUTES[route]
    write_file("custom_tree.py", CLASSIFIER_TEMPLATE.format(**fields))
    write_file("package/__init__.py", "")
    write_file("package/inner.py", "from constants import DEPTH")
    write_file("classifier/custom.yaml", f"_target_: custom_tree.CustomTree\n{fields['yaml']}")
    trial_ids, accuracies = [], []
    for depth in (1, 3, 3):
        write_file("constants.py", f"DEPTH = {depth}\ndef get_depth(): return DEPTH")
        plan = build_plan("dataset=iris classifier=custom ted=false", tmp_path)
        trial_ids += plan.trials
        accuracies.append(run_in_process(plan)[0].metrics["label_accuracy"])
    assert accuracies[0] < 0.7 < 0.9 < accuracies[1] == accuracies[2]
    assert trial_ids[0] != trial_ids[1]
    assert (trial_ids[1] == trial_ids[2]) == (route != "computed name")


def test_edited_target_module_changes_trial_ids(write_file):
    source = (PLUGINS / "troubled.py").read_text()
    overrides = "dataset=iris classifier=troubled classifier._target_=edited.Troubled"
    write_file("edited.py", source)
    trial_ids = set(build_plan(overrides).trials)
    write_file("edited.py", source + "\nCHANGED = True\n")
    assert trial_ids.isdisjoint(build_plan(overrides).trials)


@pytest.mark.parametrize(
    "source", ["import sys; sys.path.append('x')", "exec('1')", "import runpy; runpy.run_path('x')"]
)
def test_dynamic_code_is_untraceable(write_file, source):
    write_file("dynamic.py", source)
    assert trace_dependencies(["dynamic"]).untraceable_module == "dynamic"


def test_library_outside_site_packages_is_identified_by_its_version(write_file):
    write_file("target_library/__init__.py", "exec('1')")
    write_file("target_library-1.2.dist-info/METADATA", "Name: target-library\nVersion: 1.2")
    write_file("target_library-1.2.dist-info/RECORD", "target_library/__init__.py,,")
    write_file("uses_library.py", "import target_library")
    versions = trace_dependencies(["uses_library"]).get_versions("nonce")
    assert versions.keys() == {"target-library", "source:uses_library"}
    assert versions["target-library"] == "1.2"


def test_import_cycle_terminates(write_file):
    write_file("cycle_a.py", "import cycle_b")
    write_file("cycle_b.py", "import cycle_a")
    assert trace_dependencies(["cycle_a"]).sources.keys() == {"cycle_a", "cycle_b"}


def test_data_files_with_the_same_name_are_all_hashed(write_file):
    write_file("two_files.py", "FILES = ['a/params.json', 'b/params.json']")
    hashes = set()
    for directory, text in (("a", "1"), ("b", "2"), ("a", "3"), ("b", "4")):
        write_file(f"{directory}/params.json", text)
        hashes.add(trace_dependencies(["two_files"]).get_versions("")["source:params.json"])
    assert len(hashes) == 4


def test_source_version_covers_only_packages_that_affect_results(tmp_path):
    shutil.copytree(ROOT / "ted_bench", tmp_path / "ted_bench")

    def get_version_after_edit(package):
        with (tmp_path / "ted_bench" / package / "__init__.py").open("a") as file:
            file.write("\nCHANGED = True\n")
        code = "from ted_bench.core import installation; print(installation.SOURCE_VERSION)"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)

    version = get_version_after_edit("cli")
    assert get_version_after_edit("reporting") == version
    assert get_version_after_edit("learning") != version
