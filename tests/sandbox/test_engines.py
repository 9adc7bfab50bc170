"""Choosing an engine, and pulling from a registry on loopback."""

import subprocess
import sys
from dataclasses import replace

import pytest
from containers import IMAGE, use

from hunklab import HunklabError, sandbox
from hunklab.sandbox import Container, engines
from hunklab.sandbox.registry import download_size, full_name

GB = 10**9


@pytest.fixture
def pulling(engine, monkeypatch):
    monkeypatch.delenv("HUNKLAB_PULL")
    return engine


def test_a_misspelt_choice_is_refused(monkeypatch):
    monkeypatch.setenv("HUNKLAB_SANDBOX", "dokcer")
    with pytest.raises(HunklabError, match="must be auto, bubblewrap, docker or podman"):
        sandbox.unavailable()


def test_an_engine_that_is_absent_or_stopped_is_named_with_its_fix(podman, monkeypatch, tmp_path):
    use("podman", podman | {"DOCKER_HOST": f"unix://{tmp_path}/stopped"}, monkeypatch)
    assert sandbox.survey()["podman"] is None and "Start Docker" in sandbox.survey()["docker"]
    monkeypatch.setenv("HUNKLAB_SANDBOX", "auto")
    assert sandbox.engine().name == "podman"
    monkeypatch.setenv("HUNKLAB_SANDBOX", "docker")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "docker is not installed" in sandbox.unavailable()


def test_a_container_that_a_dead_process_never_started_is_removed(engine):
    program = "from hunklab.sandbox.engines import new_name; print(new_name())"
    dead = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    for name in (dead, living := engines.new_name()):
        engine("create", "--name", name, "--network", "none", IMAGE, "bash")
    engines.connect(engine.name)
    left = engine("ps", "--all", "--format", "{{.Names}}").split()
    engine("rm", *left)
    assert left == [living]


def test_the_size_is_said_before_the_pull_and_an_image_is_pulled_once(pulling, registry, caplog):
    name = registry.publish(f"small-{pulling.name}")
    assert f"will pull {name}: up to 0.01 GB" in pulling.forecast([name, IMAGE])
    assert not pulling.held(name)
    assert pulling.image(name).name == name and f"Pulling {name}: up to 0.01 GB" in caplog.text
    registry.asked.clear()
    assert pulling.image(name) and pulling.forecast([name]) is None and not registry.asked


def test_nothing_is_pulled_where_that_is_forbidden(engine, registry):
    name = registry.publish("forbidden")
    registry.asked.clear()
    with pytest.raises(HunklabError, match="HUNKLAB_PULL is never"):
        engine.image(name)
    assert engine.forecast([name]) is None and not registry.asked


def test_a_failed_pull_is_not_tried_for_each_trial(pulling, registry):
    for _ in range(2):
        registry.asked.clear()
        with pytest.raises(HunklabError, match="Cannot pull"):
            pulling.image(f"{registry.host}/absent-{pulling.name}")
    assert not registry.asked


def test_arm_takes_its_own_image_or_else_the_x86_one(pulling, registry):
    arm = replace(pulling, platform="linux/arm64")
    both = registry.publish(f"both-{arm.name}", ["amd64", "arm64"])
    official = registry.publish(f"sweb.x86_64.{arm.name}")
    assert "emulated" in arm.forecast([official])
    names = both, official, registry.publish(f"old-{arm.name}")
    assert [arm.image(name).platform for name in names] == ["linux/arm64", "linux/amd64", "linux/amd64"]
    assert Container(arm, arm.image(official)).name.endswith("as linux/amd64")


def test_an_image_that_cannot_start_says_why(pulling, registry):
    with pytest.raises(HunklabError, match="did not start. The container ended: ."):
        Container(pulling, pulling.image(registry.publish(f"bare-{pulling.name}"))).run("true")
    assert not pulling("ps", "--all", "--quiet")


def test_a_shared_layer_counts_once_and_many_images_are_estimated_from_a_few(registry):
    names = [registry.publish(f"task-{n}", claimed=[("base", GB), (f"own-{n}", GB // 4)]) for n in range(40)]
    assert download_size(dict.fromkeys(names[:2], ["linux/amd64"])) == "up to 1.50 GB to download"
    registry.asked.clear()
    assert download_size(dict.fromkeys(names, ["linux/amd64"])) == "about 11.00 GB to download"
    assert len({path for path in registry.asked if path.endswith("latest")}) == 8
    assert "does not say" in download_size({f"{registry.host}/absent": ["linux/amd64"]})


def test_short_names_mean_docker_hub():
    names = ["python:3.11", "swebench/sweb.eval.x86_64.a:latest", "localhost/a", "example.org:5000/a"]
    assert list(map(full_name, names)) == [
        f"docker.io/library/{names[0]}",
        f"docker.io/{names[1]}",
        *names[2:],
    ]


def test_a_removed_container_leaves_no_volume(engine, podman):
    name = f"localhost/with-volume:{engine.name}"
    made = ["podman", "import", "--change", "VOLUME /data", "--change", "CMD x", "-", name]
    subprocess.run(made, input=bytes(10240), check=True, capture_output=True)
    engine("create", "--name", left := engines.new_name(), "--network", "none", name)
    assert engine("volume", "ls", "--quiet")
    engine.remove(left)
    assert not engine("volume", "ls", "--quiet")


def test_an_engine_that_has_stopped_is_not_said_to_lack_an_image(podman, monkeypatch, tmp_path):
    docker = use("docker", podman, monkeypatch)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/stopped")
    with pytest.raises(HunklabError, match="`docker version` failed"):
        docker.image(IMAGE)


def test_an_x86_image_keeps_its_variables_where_docker_describes_only_arm(tmp_path):
    client = tmp_path / "docker"
    client.write_text("""#!/bin/sh
case "$*" in
*"--platform linux/amd64"*) echo '[{"Id": "sha256:b", "Architecture": "amd64", "Config": {"Env": ["A=1"]}}]';;
*) echo '[{"Id": "sha256:a", "Architecture": "", "Config": {}}]';;
esac""")
    client.chmod(0o755)
    found = engines.Engine(str(client), "linux/arm64").held("x")
    assert found == engines.Image("x", "a", "linux/amd64", ("A=1",))
