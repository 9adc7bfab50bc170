"""What every sandbox must do: bubblewrap, Podman, and the Docker client."""

import base64
import random
import socket
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from containers import IMAGE, use
from processes import running, until

from hunklab import HunklabError
from hunklab.sandbox import Bind, Container, Empty, Layers, Limits, local

RUN = """
import sys
from hunklab import sandbox
engine = sandbox.engine()
box = sandbox.local() if isinstance(engine, str) else sandbox.Container(engine, engine.image(sys.argv[1]))
box.run(input())
"""


@pytest.fixture(params=["bubblewrap", "podman", "docker"])
def box(request, monkeypatch):
    if request.param == "bubblewrap":
        request.getfixturevalue("sandbox")
        return local()
    engine = use(request.param, request.getfixturevalue("podman"), monkeypatch)
    return Container(engine, engine.image(IMAGE))


def containers(box):
    return box.engine("ps", "--all", "--quiet").split() if isinstance(box, Container) else []


def test_a_command_gets_its_input_and_variables_and_nothing_else(box, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")
    monkeypatch.setenv("https_proxy", "http://user:made-up@127.0.0.1:9")
    script = "cat; echo $MINE >&2; grep -sl made-up /proc/*/environ; "
    script += f"test -e {__file__} -o -e {Path.home()}/.cache"
    done = box.run(script, variables={"MINE": "b 'c"}, stdin=b"a")
    assert (done.output, done.exit_code, done.limit) == ("ab 'c\n", 1, None)


def test_every_byte_of_a_large_input_arrives(box):
    data = b"\x10\x11" + random.Random(0).randbytes(3 << 20)
    done = box.run("base64 -w0", stdin=data)
    assert (base64.b64decode(done.output) == data) is True


def test_only_its_own_loopback_is_in_reach(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}; echo routes; sed 1d /proc/net/route"
        output = box.run(script).output
    assert "refused" in output and output.endswith("routes\n")


def test_signals_work_as_in_a_terminal_and_the_sandbox_outlasts_them(box):
    done = box.run("kill -TERM 1; bash -c 'kill -INT $$; echo ignored'; echo $?; exit 3")
    assert (done.output, done.exit_code) == ("130\n", 3)


@pytest.mark.parametrize(
    ("script", "limits", "limit"),
    [
        ("sleep 600", Limits(wall_s=0.3), "time"),
        ("while :; do :; done", Limits(cpu_s=0.2), "CPU"),
        ("yes", Limits(output_mb=1), "output"),
        ("for n in 1 2 3 4 5; do sleep 600 & done; wait", Limits(processes=4), "processes"),
        ("for n in 1 2 3; do yes | head -c 20M >/tmp/$n; done; sleep 600", Limits(memory_mb=50), "memory"),
        (
            "for n in 1 2 3; do (yes | dd bs=20M iflag=fullblock | sleep 600) & done; wait",
            Limits(memory_mb=50),
            "memory",
        ),
    ],
    ids=["time", "CPU", "output", "processes", "files", "memory"],
)
def test_a_command_ends_at_its_limit(box, script, limits, limit):
    done = box.run(script, limits=limits)
    assert done.limit == limit and done.exit_code


def test_cpu_time_is_counted_and_nothing_outlives_a_command(box):
    name = uuid.uuid4().hex
    done = box.run(f"setsid bash -c 'sleep 600; : {name}' & for ((n = 0; n < 100000; n++)); do :; done")
    assert done.cpu_s > 0.02 and not done.exit_code
    assert not running(name) and not containers(box)


@pytest.mark.parametrize("with_client", [False, True], ids=["alone", "with its client"])
def test_nothing_outlives_a_killed_grader(box, with_client):
    name = uuid.uuid4().hex
    with subprocess.Popen([sys.executable, "-c", RUN, IMAGE], stdin=subprocess.PIPE, text=True) as grader:
        grader.stdin.write(f"setsid bash -c 'sleep 600; : {name}' & sleep 600\n")
        grader.stdin.flush()
        started = until(lambda: running(name))
        children = psutil.Process(grader.pid).children() if with_client else []
        for process in (grader, *children):
            process.kill()
    assert started
    assert until(lambda: not running(name) and not containers(box))


def test_mounts_keep_only_the_writes_that_they_should(sandbox, tmp_path):
    for name in ("low", "high", "open", "shut", "shut/secret"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "f").write_text(name)
    mounts = [
        Layers([tmp_path / "low", tmp_path / "high"], "/a"),
        Layers([tmp_path / "low"], "/b", keep=tmp_path / "kept"),
        Bind(tmp_path / "open", "/c", writable=True),
        Bind(tmp_path / "shut", "/d"),
        Empty("/d/secret"),
    ]
    script = "cat /[a-d]/f; ls /d/secret; for f in /[a-d]/f; do printf new > $f; done 2>/dev/null"
    assert local().run(script, mounts).output == "highlowopenshut"
    after = {path.parent.name: path.read_text() for path in tmp_path.glob("*/f")}
    assert after == {"low": "low", "high": "high", "kept": "new", "open": "new", "shut": "shut"}


def test_a_session_keeps_its_files_through_a_limit_and_a_killing(engine):
    with Container(engine, engine.image(IMAGE)).session() as session:
        assert session.run("echo kept >/tmp/note; yes", limits=Limits(output_mb=1)).limit == "output"
        assert session.run("kill -9 -1 $$").exit_code == 137
        assert session.run("cat /tmp/note").output == "kept\n"


def test_a_container_that_is_removed_from_outside_is_no_result(engine):
    with Container(engine, engine.image(IMAGE)).session() as session:
        session.run("true")
        engine("rm", "--force", *engine("ps", "--quiet").split())
        with pytest.raises(HunklabError, match="The container ended") as ended:
            session.run("true")
    assert "ulimit" not in str(ended.value)


def test_a_full_disk_is_no_result_and_a_full_device_is_one(engine, monkeypatch):
    with Container(engine, engine.image(IMAGE)).session() as session:
        monkeypatch.setattr("hunklab.sandbox.container.LEAST_FREE_MB", 1)
        assert session.run("echo >/dev/full").exit_code
        monkeypatch.setattr("hunklab.sandbox.container.LEAST_FREE_MB", 2**40)
        assert session.run("false").exit_code
        with pytest.raises(HunklabError, match=f"The disk of {engine.name} is full"):
            session.run("echo >/dev/full")


def test_an_emulated_command_gets_more_time(engine, monkeypatch):
    monkeypatch.setattr("hunklab.sandbox.container.EMULATED_SLOWDOWN", 10_000)
    box = Container(replace(engine, platform="linux/s390x"), engine.image(IMAGE))
    assert box.run("sleep 0.5", limits=Limits(wall_s=0.01)).limit is None
