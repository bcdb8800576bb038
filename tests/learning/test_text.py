"""Text features, from the encoder to each kind of classifier."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from ted_bench.core.settings import Preprocessing
from ted_bench.learning.preprocessing import encoding, text_encoding
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.preprocessing.text_encoding import NgramEncoder
from ted_bench.learning.text_scores import TextScorer, adapt_to_text
from tests.datasets.helpers import load_table
from tests.datasets.texts import make_tickets

SCRIPTS = {
    "Chinese": ("客户 商店 表示 本周 这个 关于 订单 今天 包装", "破损 延误", ""),
    "Thai": ("ลูกค้า ร้าน วันนี้ สินค้า กล่อง เรื่อง", "ชำรุด ล่าช้า", ""),
    "Hindi": ("ग्राहक दुकान आज सामान काम दिन बात", "कम दीन", " "),  # they differ only in vowel signs
    "emoji": ("the my parcel order shop today", "💔 🐌", " "),
}


def compute_test_accuracy(frame, estimator):
    dataset = load_table(frame)
    encoder = TableEncoder(dataset.features[:200], Preprocessing(scale=True))
    X = encoder.transform(dataset.features)
    model = adapt_to_text(estimator, encoder.text_columns).fit(X[:200], dataset.y[:200])
    return model.score(X[200:], dataset.y[200:])


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_is_learned(script):
    fillers, keywords, separator = SCRIPTS[script]
    frame = make_tickets(
        300, 0, fillers.split(), dict(zip(["r1", "r2"], keywords.split(), strict=True)), separator
    )
    assert compute_test_accuracy(frame, LogisticRegression()) >= 0.95


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=10),
        RandomForestClassifier(10, random_state=0),
        KNeighborsClassifier(),
        SVC(gamma="auto"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_nonlinear_classifier_learns_text(estimator):
    assert compute_test_accuracy(make_tickets(300), estimator) >= 0.95


def test_character_ngrams_equal_those_of_scikit_learn():
    texts = make_tickets(50)["message"].tolist()
    vectorizer = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True, norm=None
    )
    expected, actual = (
        vectorizer.fit_transform(texts),
        NgramEncoder.fit(texts).weigh_ngrams(texts)[1],
    )
    np.testing.assert_allclose(
        (actual @ actual.T).toarray(), (expected @ expected.T).toarray(), 1e-4
    )


def test_only_ngrams_of_several_training_rows_are_features():
    encoder = NgramEncoder.fit(["common rare", "common"])
    counts = encoder.encode(["\uff23OMMON", "rare", "new", ""]).getnnz(axis=1)
    assert (counts > 0).tolist() == [True, False, False, False]


def test_encoding_is_sparse_and_independent_of_batches(monkeypatch):
    table = pd.DataFrame(
        {"message": make_tickets(30)["message"], "age": np.arange(30.0), "empty": ""}
    )
    expected = TableEncoder(table, Preprocessing()).transform(table)
    for module in (encoding, text_encoding):
        monkeypatch.setattr(module, "BATCH_SIZE", 7)
    X = TableEncoder(table, Preprocessing()).transform(table)
    assert sparse.issparse(X)
    assert X[:, 0].toarray().ravel().tolist() == list(range(30))
    np.testing.assert_allclose(X.toarray(), expected.toarray(), 1e-5)


def test_training_scores_do_not_reveal_a_rows_own_label():
    X = sparse.random(200, 3_000, density=0.02, format="csr", dtype=np.float32, random_state=0)
    rows = np.repeat(np.arange(200), 2)  # as after oversampling
    y = np.random.default_rng(0).integers(2, size=200)[rows]
    scorer = TextScorer(0, 3_000)
    assert abs(np.corrcoef(scorer.fit_transform(X[rows], y)[:, 0], y)[0, 1]) < 0.2
    assert np.corrcoef(scorer.transform(X[rows])[:, 0], y)[0, 1] > 0.8
