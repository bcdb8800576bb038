"""`fit` and `predict` on tables with free text."""

import json
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ted_bench
from ted_bench.datasets import embedding
from tests.datasets.helpers import load_table
from tests.datasets.texts import KEYWORDS, make_tickets
from tests.helpers import get_data_file
from tests.workflows.tables import make_faults

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
ADDRESS = "zoltan.quux@example.org"


def fit_model(frame, *overrides, **options):
    options = {"label": "decision", "explanation": "reason", "progress": False} | options
    return ted_bench.fit(frame, *overrides, **options)


def make_private_tickets(row_count):
    frame = make_tickets(row_count)
    frame.loc[:2, "message"] += f" write to {ADDRESS}"
    return frame


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("text") / "model"
    fit_model(make_private_tickets(200), out=directory)
    return directory


def test_evidence_is_the_rows_own_keyword(model_directory):
    rows = make_tickets(100, seed=1)
    result = ted_bench.load_model(model_directory).predict(
        rows.assign(message=rows["message"].str.upper())
    )
    assert result["label"].tolist() == rows["decision"].tolist()
    expected = rows["reason"].map(KEYWORDS).str.upper()
    assert result["reason_1_evidence"].fillna("").tolist() == expected.fillna("").tolist()


def test_row_scores_the_same_alone_and_in_a_table(model_directory):
    model = ted_bench.load_model(model_directory)
    rows = pd.DataFrame({"message": ["my box was broken", "", "?!", "日本語", "the shop"]})
    alone = pd.concat([model.predict(rows[index : index + 1]) for index in rows.index])
    pd.testing.assert_frame_equal(
        alone.fillna(np.nan), model.predict(rows).fillna(np.nan), check_dtype=False
    )


def test_saved_model_holds_no_training_word(model_directory):
    content = b"".join(path.read_bytes() for path in model_directory.iterdir() if path.is_file())
    assert b"escalate" in content
    assert not [word for word in (b"zoltan", b"quux", b"overdue") if word in content]


def test_rules_and_words_are_evidence_in_one_model():
    def make_table(row_count, seed):
        faults, tickets = make_faults(row_count, seed), make_tickets(row_count, seed + 1)
        reason = faults["reason"].mask((faults["reason"] == "") & (tickets["reason"] == "r1"), "r1")
        decision = np.where(reason == "", "fine", "fail")
        return faults.assign(message=tickets["message"], reason=reason, decision=decision)

    rows = make_table(200, 2)
    rows.loc[0, "heat"] = np.nan
    result = fit_model(make_table(500, 0)).predict(rows)
    assert (result["label"] == rows["decision"]).mean() > 0.9
    evidence = result.groupby("reason_1")["reason_1_evidence"]
    assert evidence.get_group("worn").str.startswith("wear").mean() > 0.8
    # The text is independent of this reason, so its words are no evidence.
    assert evidence.get_group("cold").fillna("heat").str.startswith("heat").all()
    assert evidence.get_group("r1").str.startswith("broken").mean() > 0.8


def test_default_fit_reaches_the_reference_auc_on_edos():
    posts = pd.read_csv(get_data_file("edos.csv.gz")).sample(frac=1, random_state=0)
    model = fit_model(posts[:2_500], label="label_sexist", explanation="label_vector")
    proba = model.predict(posts[2_500:], reasons=0)["probability/sexist"]
    assert roc_auc_score(posts["label_sexist"][2_500:] == "sexist", proba) > 0.799


def test_embedding_recognizes_synonyms_and_embeds_each_text_once(tmp_path):
    frame, embedder = make_private_tickets(80), embedding._load_model(EMBEDDING_MODEL)
    with patch.object(embedder, "embed", wraps=embedder.embed) as embed:
        fit_model(frame, f"dataset.embedding={EMBEDDING_MODEL}", out=tmp_path / "model")
    embedded = [text for call in embed.call_args_list for text in call.args[0]]
    assert sorted(embedded) == sorted(set(frame["message"]))

    assert json.loads((tmp_path / "model/model.json").read_text())["embedding"] == EMBEDDING_MODEL
    assert "fastembed==" in (tmp_path / "model/requirements.txt").read_text()
    model = ted_bench.load_model(tmp_path / "model")
    assert model.encoder.embedder.vectors == {}
    rows = pd.DataFrame({"message": ["smashed", "hello"]})  # no n-gram of theirs is a feature
    proba = model.predict(rows)["probability/escalate"]
    assert proba[0] > proba[1] + 0.02


def test_embedding_changes_the_fingerprint():
    frame = make_tickets(25, seed=5)
    assert load_table(frame).fingerprint != load_table(frame, embedding=EMBEDDING_MODEL).fingerprint


def test_embedding_errors_name_the_remedy(tmp_path, monkeypatch):
    with pytest.raises(ted_bench.UserError, match=r"dataset\.text"):
        load_table(make_faults(50), embedding=EMBEDDING_MODEL)
    with pytest.raises(ted_bench.UserError, match=r"model\.onnx"):
        load_table(make_tickets(50), embedding=str(tmp_path))
    with (
        patch("huggingface_hub.snapshot_download", side_effect=OSError("no route")),
        pytest.raises(ted_bench.UserError, match="directory"),
    ):
        load_table(make_tickets(50), embedding="some/model")
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ted_bench.UserError, match=r"ted-bench\[embedding\]"):
        load_table(make_tickets(50), embedding="some/model")
