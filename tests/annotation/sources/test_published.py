"""The index and the cache of published models, against a server on loopback."""

import json
import pickle
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import denota
from denota import DenotaError, DenotaWarning, models


@pytest.fixture
def server(tmp_path, monkeypatch):
    folder, asked = tmp_path / "served", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    httpd = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    address = f"http://127.0.0.1:{httpd.server_port}"
    values = np.random.default_rng(0).random((9, 4))
    model = LogisticRegression().fit(values, list("ABC") * 3)
    model.features = np.array(["CD3D", "MS4A1", "LYZ", "NKG7"], object)
    (folder / "Blood.pkl").write_bytes(pickle.dumps({"Model": model, "Scaler_": StandardScaler().fit(values)}))
    (folder / "Portal.pkl").write_text("<html>Please log in</html>")
    names = ["Blood.pkl", "Portal.pkl", "Gone.pkl", "../Outside.pkl"]
    entries = [{"filename": name, "url": f"{address}/{name}", "details": f"cells of {name}"} for name in names]
    (folder / "models.json").write_text(json.dumps({"models": entries}))
    monkeypatch.setenv("DENOTA_MODELS_URL", f"{address}/models.json")
    monkeypatch.setenv("DENOTA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CELLTYPIST_FOLDER", str(tmp_path / "celltypist"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
    yield SimpleNamespace(folder=folder, asked=asked, cache=tmp_path / "cache")
    httpd.shutdown()
    httpd.server_close()


def test_a_fetched_model_opens_by_name_and_only_fetching_uses_the_network(server):
    with pytest.raises(DenotaError, match="denota models get Blood"):
        denota.load("Blood")
    assert server.asked == []
    assert models.get("blood").read_bytes() == (server.folder / "Blood.pkl").read_bytes()
    models.get("Blood.pkl")
    assert denota.load("Blood").types_ == denota.load("blood.pkl").types_ == ["A", "B", "C"]
    assert server.asked == ["/models.json", "/Blood.pkl"]
    assert models.available()["on_disk"].to_dict() == {"general": True, "Blood": True, "Portal": False, "Gone": False}


@pytest.mark.parametrize(
    ("name", "cause"), [("Blod", "nearest are 'Blood'"), ("Gone", "Cannot fetch"), ("Portal", "CellTypist model")]
)
def test_a_failed_download_leaves_nothing_in_the_cache(server, name, cause):
    with pytest.raises(DenotaError, match=cause):
        models.get(name)
    assert [path.name for path in server.cache.iterdir()] == ["models.json"]


def test_without_a_list_from_the_server_the_last_one_is_shown(server):
    known = models.available()
    (server.folder / "models.json").write_text("<html>Maintenance</html>")
    with pytest.warns(DenotaWarning, match="not a list"):
        assert models.available().equals(known)


def test_the_command_lists_and_fetches(server, cli):
    assert "--model Blood" in cli("models", "get", "Blood").out
    assert [line.split()[:3] for line in cli("models").out.splitlines()][1] == ["Blood", "on", "disk"]


def test_a_missing_model_file_is_not_taken_for_a_published_name():
    with pytest.raises(DenotaError, match=r"absent\.denota") as caught:
        denota.load("absent.denota")
    assert "models get" not in str(caught.value)
