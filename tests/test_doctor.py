"""The doctor asks only servers that these tests start, and finds no container engine on its PATH."""

import shutil
import sys

import pytest
import yaml
from scripted import Raw, ScriptedServer

from hunklab import sandbox
from hunklab.cli import main

KEY = "sk-0123456789abcdef0123"
TAGS = {"models": [{"name": "coder:7b", "digest": "d1", "size": 1}]}


@pytest.fixture
def server():
    with ScriptedServer(lambda request: "never asked") as server:
        yield server
    assert server.requests == []


@pytest.fixture
def doctor(server, tmp_path, monkeypatch, capsys):
    """Gives the exit status and the screen, with single spaces."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("OLLAMA_HOST", f":{server.port}")
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.delenv("HUNKLAB_SANDBOX", raising=False)

    def doctor(kind="single", **model):
        params = {"name": "s", "tasks": "demo", "grade": False, "conditions": [{"name": "c", "kind": kind}]}
        params["models"] = [{"name": "m", "base_url": server.base_url} | model]
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(params))
        status = main(["doctor", *([str(tmp_path / "s.yaml")] if model else [])])
        said = "".join(capsys.readouterr())
        assert KEY not in said and "\x1b" not in said and len(said.splitlines()) <= 24
        return status, " ".join(said.split())

    return doctor


def test_a_machine_that_can_grade_is_healthy(doctor, server):
    server.routes["/api/tags"] = TAGS
    status, said = doctor()
    assert status == (1 if sandbox.unavailable() else 0)
    assert sandbox.unavailable() or "image of their own need Docker or Podman" in said
    assert "ok git git version" in said and "GB free" in said and "no TeX" in said
    assert f"ok Ollama {server.base_url} has coder:7b" in said


def test_a_bare_mac_is_told_its_own_commands(doctor, server, tmp_path, monkeypatch):
    (tmp_path / "bin/git").unlink()
    server.close()
    monkeypatch.setattr(sys, "platform", "darwin")
    status, said = doctor()
    assert status == 1 and "FAIL git" in said and "FAIL sandbox" in said and "apt-get" not in said
    assert "$ brew install podman" in said
    assert "$ xcode-select --install" in said and "mactex" in said and "$ brew install ollama" in said


def test_a_cache_or_a_setting_that_is_wrong_is_one_line_among_the_others(doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("HUNKLAB_CACHE", str(tmp_path / "s.yaml/cache"))
    monkeypatch.setenv("HUNKLAB_SANDBOX", "chroot")
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:port")
    status, said = doctor()
    assert status == 1 and "FAIL cache" in said and "FAIL sandbox" in said and "not an address" in said


@pytest.mark.parametrize(
    ("routes", "model", "status", "words"),
    [
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 9000}]}}, {}, 0, "window of 9,000"),
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 900}]}}, {"max_tokens": 999}, 1, "no room"),
        ({"/v1/models": {"data": [{"id": f"\x1b[2J{KEY}"}]}}, {}, 0, "does not list 'm'"),
        ({"/v1/models": Raw(401, {"error": f"bad key {KEY}"})}, {}, 1, "refuses the key in MY_KEY"),
        ({"/v1/models": Raw(401, {})}, {"api_key_env": ""}, 1, "wants a key"),
        ({}, {}, 0, "only a call can tell"),
        ({"/v1/models": Raw(403, {})}, {}, 0, "only a call can tell"),
        ({"/api/tags": TAGS}, {"model": "coder:7b"}, 0, "window is not checked"),
        (
            {"/api/tags": TAGS, "/api/show": {"parameters": "num_ctx 2048"}},
            {"model": "coder:7b", "max_tokens": 4000},
            1,
            "no room",
        ),
        ({}, {"api_key_env": "UNSET_KEY"}, 1, "$ export UNSET_KEY="),
        ({"/api/tags": TAGS}, {"model": "coder:8b"}, 1, "ollama pull coder:8b"),
        ({}, {"base_url": "demo", "model": "smollm2:360"}, 1, "'smollm2:360m'?"),
    ],
)
def test_a_studys_servers_and_keys_are_checked(doctor, server, routes, model, status, words):
    server.routes |= routes
    found, said = doctor(**{"api_key_env": "MY_KEY"} | model)
    assert found == status and words in said


def test_an_agent_needs_a_sandbox_even_with_no_grading(doctor, monkeypatch):
    monkeypatch.setenv("HUNKLAB_SANDBOX", "podman")
    assert doctor(model="m")[0] == 0
    status, said = doctor("agent", model="m")
    assert status == 1 and "FAIL conditions" in said and "without a sandbox" in said


def test_ollama_is_not_made_to_load_a_model(doctor, server):
    loaded = []
    server.routes |= {"/api/tags": TAGS, "/api/generate": loaded.append}
    status, said = doctor(model="coder:7b")
    assert (status, loaded) == (0, []) and "ok m ollama at" in said
    server.close()
    assert "FAIL m nothing answers" in doctor(model="coder:7b")[1]
