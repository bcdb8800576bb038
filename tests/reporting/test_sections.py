import pytest

from ted_bench.analysis.curves import find_curve_sets
from ted_bench.analysis.ranks import rank_methods
from ted_bench.reporting.html.sections import build_page_sections
from ted_bench.reporting.tables.csv_files import build_csv_frames
from tests.analysis.factories import analyze, make_paired_runs, make_ranked_runs


def build_blocks(runs):
    analysis = analyze(runs)
    sections = build_page_sections(
        analysis, rank_methods(analysis), find_curve_sets(analysis), seed=0
    )
    return [block for _, subsections in sections for item in subsections for block in item.blocks]


def find_block(blocks, name):
    return next(block for block in blocks if getattr(block, "name", None) == name)


@pytest.fixture(scope="module")
def blocks():
    """The blocks of a study with 20 seeds of a tree and one seed of an SVM."""
    settings = {"weighting": "balanced"}
    svm = make_paired_runs(settings=settings, classifier="svm", seeds=[0], weight_share=0.777)
    return build_blocks(
        svm + make_paired_runs(settings=settings, seeds=range(20), weight_share=0.666)
    )


def test_weight_sentence_uses_the_most_replicated_arm(blocks):
    text = " ".join(block for block in blocks if isinstance(block, str))
    assert "66.6%" in text
    assert "77.7" not in text


def test_share_figure_has_only_the_most_replicated_arms(blocks):
    axes = find_block(blocks, "shares loans").plot().axes[0]
    assert "67" in [text.get_text() for text in axes.texts]
    assert not [label for label in axes.get_yticklabels() if "svm" in label.get_text()]


def test_seed_figure_marks_the_requested_seed(blocks):
    (legend,) = find_block(blocks, "seeds loans").plot().legends
    assert legend.get_texts()[-1].get_text().strip() == "seed 0"


def test_three_datasets_have_a_ranking_figure_and_sentence():
    blocks = build_blocks([run for dataset in "abc" for run in make_ranked_runs(dataset)])
    assert "blend" in blocks[0]
    (axes,) = find_block(blocks, "ranks labels").plot().axes
    assert axes.collections[0].get_offsets()[:, 0].tolist() == [3, 2, 1]


def test_ranks_csv_has_the_mean_ranks():
    analysis = analyze([run for dataset in "abc" for run in make_ranked_runs(dataset)])
    ranks = dict(build_csv_frames(analysis, rank_methods(analysis)))["ranks"].set_index("method")
    assert ranks["mean_rank"].to_dict() == {"blend": 1, "marginal": 2, "no TED": 3}
