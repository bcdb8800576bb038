import json
import shutil

import pytest

import ted_bench
from ted_bench import UserError
from ted_bench.learning.reasons import ClassMapping
from ted_bench.models import schema
from ted_bench.models.storage import load_model, load_model_files


def save_model(saved_model, directory):
    load_model_files(saved_model.to_files("", None)).save(directory)


def test_model_json_describes_the_model(model_directory):
    metadata = json.loads((model_directory / "model.json").read_text())
    assert sorted(metadata.pop("reasons")) == ["high debt", "low income"]
    assert metadata == {
        "format": 2,
        "version": ted_bench.__version__,
        "command": "fit db://***@h",
        "features": {"income": "number", "debt": "number", "region": "category", "applied": "date"},
        "embedding": None,
        "labels": ["approve", "refuse"],
        "threshold": {"label": "refuse", "probability": 0.4},
        "held_out_scores": {"auc": 0.9},
    }


def test_pickle_contains_no_module_or_attribute_name_of_the_package(model_directory):
    data = (model_directory / "model.pkl").read_bytes()
    assert b"ted_bench" not in data
    assert b"pair_counts" not in data


def test_saving_rejects_an_attribute_that_the_schema_lacks(model_directory):
    model = load_model(model_directory)
    assert isinstance(model.ted_model.class_mapping, ClassMapping)
    vars(model.ted_model.class_mapping)["renamed"] = 1
    with pytest.raises(ValueError, match="renamed"):
        schema.serialize_model(model)


@pytest.mark.parametrize("user_file", ["notes.txt", "data/train.csv", "code/script.py"])
def test_saving_replaces_a_model_and_no_user_file(saved_model, tmp_path, user_file):
    for _ in range(2):
        save_model(saved_model, tmp_path / "model")
    path = tmp_path / "model" / user_file
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(UserError, match=user_file):
        save_model(saved_model, tmp_path / "model")
    assert path.read_text() == "mine"
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


def test_saving_does_not_replace_another_librarys_model(saved_model, tmp_path):
    for name in ("MLmodel", "model.pkl"):
        (tmp_path / name).write_text("scikit-learn")
    with pytest.raises(UserError, match="not part of a model"):
        save_model(saved_model, tmp_path)


def test_loading_the_parent_directory_suggests_the_model(model_directory):
    with pytest.raises(UserError, match=str(model_directory)):
        load_model(model_directory.parent)


def test_loading_a_later_format_is_rejected(model_directory, tmp_path):
    directory = shutil.copytree(model_directory, tmp_path / "model")
    (directory / "model.json").write_text('{"format": 3}')
    with pytest.raises(UserError, match="format 3"):
        load_model(directory)


@pytest.mark.parametrize("name", ["model.json", "model.pkl"])
def test_truncated_model_is_rejected_and_can_be_replaced(saved_model, tmp_path, name):
    save_model(saved_model, tmp_path / "model")
    path = tmp_path / "model" / name
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match="damaged"):
        load_model(tmp_path / "model")
    save_model(saved_model, tmp_path / "model")
    assert load_model(tmp_path / "model").label_names == ("approve", "refuse")


def test_model_whose_library_is_missing_names_its_requirements(model_directory, tmp_path):
    directory = shutil.copytree(model_directory, tmp_path / "model")
    for path in (directory / "model.pkl", directory / "requirements.txt"):
        path.write_bytes(path.read_bytes().replace(b"lightgbm", b"absentml"))
    with pytest.raises(UserError, match=r"absentml [\d.]+ \(installed: none\).*requirements\.txt"):
        load_model(directory)
