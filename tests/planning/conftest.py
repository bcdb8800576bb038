import copy

import pytest
import yaml


@pytest.fixture(scope="package", autouse=True)
def cache_parsed_yaml():
    """Hydra parses the same files for every composition."""
    documents, load = {}, yaml.load

    def load_cached(stream, Loader):
        text = stream.read() if hasattr(stream, "read") else stream
        key = text, Loader.__qualname__
        if key not in documents:
            documents[key] = load(text, Loader)
        return copy.deepcopy(documents[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(yaml, "load", load_cached)
        yield


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """A function that writes a file into `tmp_path`, which is on `sys.path`."""
    monkeypatch.syspath_prepend(tmp_path)

    def write_text(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    return write_text
