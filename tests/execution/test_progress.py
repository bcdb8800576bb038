from ted_bench.execution.progress import VerboseProgress
from tests.helpers import wait_until
from tests.planning.helpers import build_plan


def test_piped_progress_prints_notes_and_counts(capsys):
    plan = build_plan("+experiment=fixed seed=range(3)")
    plan.notes.append("first note")
    progress = VerboseProgress(plan)
    progress.start(2)
    progress.advance(2)
    progress.close()
    assert capsys.readouterr().err.splitlines() == [
        f"Sweep {plan.sweep_id}: 3 trials, 1 already done, 2 to run.",
        "first note",
        "2 of 2 stored",
    ]


def test_piped_progress_is_printed_while_no_trial_finishes(capsys, monkeypatch):
    monkeypatch.setattr("ted_bench.execution.progress.REFRESH_SECONDS", 0.05)
    progress = VerboseProgress(build_plan("+experiment=fixed seed=range(3)"))
    progress.start(3)
    progress.advance(2)
    wait_until(lambda: "2 of 3" in capsys.readouterr().err, 10)
    progress.close()
