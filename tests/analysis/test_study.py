from tests.analysis.factories import analyze, make_paired_runs, make_runs


def test_cells_that_differ_in_a_hyperparameter_are_separate_arms():
    runs = make_runs(params={"classifier.max_depth": "10"})
    runs += make_runs(params={"classifier.max_depth": "2"})
    seed_counts = [(arm.model, len(arm.scores)) for arm in analyze(runs).study.arms]
    assert seed_counts == [("tree max_depth=2", 6), ("tree max_depth=10", 6)]


def test_dataset_id_does_not_depend_on_the_other_datasets():
    runs = make_runs(params={"dataset.sample": "100"})
    other_runs = make_runs(fingerprint="a" * 16, params={"dataset.sample": "200"})
    (single_arm,) = analyze(runs).study.arms
    arm, other_arm = analyze(runs + other_runs).study.arms
    assert single_arm.dataset_name != arm.dataset_name
    assert single_arm.dataset_id == arm.dataset_id != other_arm.dataset_id


def test_datasets_with_equal_options_are_named_by_fingerprint():
    arms = analyze(make_runs(fingerprint="a" * 16) + make_runs(fingerprint="b" * 16)).study.arms
    assert [arm.dataset_name for arm in arms] == ["loans #aaaaaa", "loans #bbbbbb"]


def test_find_unpaired_seeds_returns_ted_runs_without_a_baseline():
    unpaired = analyze(make_paired_runs() + make_runs(classifier="svm")).study.find_unpaired_seeds()
    assert {arm.model: seeds for arm, seeds in unpaired.items()} == {"svm": list(range(6))}


def test_find_unpaired_seeds_returns_surplus_baseline_seeds():
    runs = make_runs(seeds=range(4)) + make_runs({"ted": False})
    ((arm, seeds),) = analyze(runs).study.find_unpaired_seeds().items()
    assert not arm.treatment.ted
    assert seeds == [4, 5]


def test_group_split_supersedes_random_split():
    analysis = analyze(make_runs() + make_runs(params={"dataset.split": "group"}))
    ((arm,),) = analysis.arms_by_dataset.values()
    assert arm.cell.split == "group"
    assert analysis.study.random_split_arms[arm].model == "tree split=random"
