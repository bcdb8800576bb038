"""`ted-bench report` and the summary of `ted-bench run`, end to end."""

import html
import re
import shlex
import shutil

import pandas as pd
import pytest

from ted_bench.cli import report, sweeping
from ted_bench.cli.main import parse_arguments
from tests.helpers import StoreFixture, make_applications, run_command


@pytest.fixture
def invoke(monkeypatch, capsys):
    """A function that runs `run` or `report` in this process, and returns its standard output."""

    def invoke_command(name, *arguments, cwd):
        monkeypatch.chdir(cwd)
        if name == "run":
            sweeping.run_hydra_app(list(arguments))
        else:
            report.main(parse_arguments([name, *arguments]))
        return capsys.readouterr().out

    return invoke_command


def test_page_commands_reproduce_the_report_in_an_empty_directory(
    store, empty_database, tmp_path, invoke
):
    original, reproduced = tmp_path / "original", tmp_path / "reproduced"
    (original / "conf/dataset").mkdir(parents=True)
    (original / "conf/dataset/loans.yaml").write_text(
        "{path: a b.csv, label: decision, explanation: reason}"
    )
    (original / "conf/experiment").mkdir()
    (original / "conf/experiment/mine.yaml").write_text(
        "# @package _global_\ntracking: {experiment: mine, uri: 'sqlite:///mine.db'}"
    )
    make_applications().to_csv(original / "a b.csv", index=False)
    sweep = ["run", "-m", "--config-dir", "conf", "dataset=loans", "classifier=logistic"]
    invoke(
        *sweep,
        "+experiment=mine",
        "seed=range(4)",
        "weighting=label",
        *store.overrides,
        cwd=original,
    )
    output = invoke(*sweep, "seed=range(5)", "method=blend", *store.overrides, cwd=original)
    sweep_id = output.split()[-1]
    invoke("report", *store.flags, "--sweep", sweep_id, "--margin", "3", cwd=original)

    page = (original / "report/index.html").read_text()
    requirements = re.search('id="requirements">(.*?)</div>', page, re.S)[1]
    config_directory, data_file = re.findall(r"relative path ([^,<]*?)(?:,|\.<)", requirements)
    shutil.copytree(original / config_directory, reproduced / config_directory)
    shutil.copy(original / data_file, reproduced / data_file)
    shutil.copy(empty_database, reproduced)  # Saves the schema migrations.
    commands = re.search('id="commands">(.*?)</div>', page, re.S)[1]
    for command in re.findall("<pre>(.*?)</pre>", commands):
        invoke(*shlex.split(html.unescape(command))[1:], cwd=reproduced)
    for name in ("effects.csv", "summary.csv", "mistakes.csv", "tables.md"):
        assert (reproduced / "report" / name).read_text() == (
            original / "report" / name
        ).read_text()


def test_report_pools_the_seeds_of_two_stores(store, project, tmp_path, invoke):
    other_store = StoreFixture(project.database, store.experiment)
    store.sweep(dataset="iris_train_only", classifier="tree", seed=range(3))
    other_store.sweep(dataset="iris_train_only", classifier="tree", seed=range(2, 5))
    output = invoke("report", *store.flags, "--uri", other_store.uri, cwd=tmp_path)
    assert re.findall(r"\d+", output.splitlines()[0]) == ["10", "2"]  # Read, and repeated.
    assert set(pd.read_csv(tmp_path / "report/effects.csv")["seeds"]) == {5}


def test_dry_run_names_the_missing_data_file_and_counts_the_other_trials(store, tmp_path):
    overrides = ["+experiment=suite", "dataset=iris_train_only,ctg", "classifier=logistic"]
    env = {"TED_BENCH_DATA": str(tmp_path)}
    process = run_command(
        "run", *overrides, "dry_run=true", *store.overrides, cwd=tmp_path, env=env
    )
    assert "CTG.xls" in process.stdout
    assert re.findall(r"\d+", process.stdout.splitlines()[-1]) == ["180", "0", "180"]
