"""Podman with a store of its own, the Docker client talking to it, an image, and a registry on loopback."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from processes import until

IMAGE = "localhost/hunklab-test:1"
PROGRAMS = (
    "base64 bash cat chmod cut dd env find getconf git grep head ln ls mkdir mkfifo mv patch rm sed setsid "
    "sh sleep sort stat tar touch uniq xargs yes"
)


def _write_image(file):
    """This machine's programs and Python, with the libraries that they load."""
    stdlib, python = Path(sysconfig.get_path("stdlib")), Path(sys._base_executable).resolve()
    programs = {f"usr/bin/{name}": shutil.which(name) for name in PROGRAMS.split()} | {str(python): python}
    loaders = [*programs.values(), *stdlib.glob("lib-dynload/*.so")]
    listed = subprocess.run(["ldd", *loaders], capture_output=True, text=True).stdout
    libraries = {path: path for path in re.findall(r"\s(/\S+) \(0x", listed)}
    unwanted = re.compile(r"/(tests?|site-packages|config-3.*|idlelib|ensurepip|lib2to3)$|\.opt-\d\.pyc$")
    with tarfile.open(file, "w", dereference=True) as tar:
        for name, path in (programs | libraries).items():
            tar.add(path, os.path.normpath(name))
        tar.add(stdlib, filter=lambda member: None if unwanted.search(member.name) else member)
        base = {"base": sys.base_prefix, "platbase": sys.base_prefix}
        tar.add(Path(find_spec("pip").origin).parent, f"{sysconfig.get_path('purelib', vars=base)}/pip")
        links = {"bin": "usr/bin", "usr/local/sbin/python": python, "usr/local/sbin/python3": python}
        for name in ("tmp", "root", "etc", *links):
            member = tarfile.TarInfo(name)
            member.type = tarfile.SYMTYPE if name in links else tarfile.DIRTYPE
            member.mode, member.linkname = 0o1777, str(links.get(name, ""))
            tar.addfile(member)


class Registry(ThreadingHTTPServer):
    """As much of Docker Hub as a pull needs: a token for anyone, indexes, manifests and blobs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answers)
        self.host, self.files, self.asked = f"127.0.0.1:{self.server_port}", {}, []

    def _put(self, kind, data, **more):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self.files[digest] = f"application/vnd.oci.image.{kind}", data
        return {"mediaType": self.files[digest][0], "digest": digest, "size": len(data), **more}

    def publish(self, name, architectures=("amd64",), claimed=()):
        """An image of one small file. `claimed` are the names and sizes of layers that nobody can get."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            tar.addfile(tarfile.TarInfo(name))
        layers = [self._put("layer.v1.tar+gzip", gzip.compress(packed.getvalue()))]
        layers += [self._put("layer.v1.tar+gzip", word.encode(), size=size) for word, size in claimed]
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(packed.getvalue()).hexdigest()}"]}
        manifests = []
        for platform in ({"os": "linux", "architecture": one} for one in architectures):
            config = self._put("config.v1+json", platform | {"rootfs": rootfs, "config": {}})
            manifest = {"schemaVersion": 2, "config": config, "layers": layers}
            manifests.append(self._put("manifest.v1+json", manifest, platform=platform))
        index = self._put("index.v1+json", {"schemaVersion": 2, "manifests": manifests})
        self.files[f"/v2/{name}/manifests/latest"] = self.files[index["digest"]]
        return f"{self.host}/{name}:latest"


class _Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        files = self.server.files
        self.server.asked.append(self.path)
        found = files.get(self.path) or files.get(self.path.rpartition("/")[2])
        if self.path.startswith("/token"):
            status, found = 200, ("application/json", b'{"token": "anyone"}')
        elif self.path.startswith("/v2") and self.headers["Authorization"] != "Bearer anyone":
            status, found = 401, None
        else:
            status = 200 if found else 404
        kind, data = found or ("application/json", b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}')
        self.send_response(status)
        self.send_header("WWW-Authenticate", f'Bearer realm="http://{self.server.host}/token",service="test"')
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def registry():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def podman(registry):
    """The variables with which both clients reach it. In CI a missing engine is a failure."""
    if sys.platform != "linux":
        pytest.skip("the tests' image is made of the programs of a Linux machine")
    if lacking := [name for name in ("podman", "runc", "docker") if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{lacking[0]} is not installed")
    home = Path(tempfile.mkdtemp())  # a socket's path must be short
    settings = {
        "CONTAINERS_CONF": f'[engine]\nruntime = "runc"\ntmp_dir = "{home}/tmp"\nevents_logger = "file"\n'
        '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n',
        "CONTAINERS_STORAGE_CONF": f'[storage]\ndriver = "overlay"\ngraphroot = "{home}/store"\n'
        f'rootless_storage_path = "{home}/store"\nrunroot = "{home}/run"\n',
        "CONTAINERS_REGISTRIES_CONF": f'[[registry]]\nlocation = "{registry.host}"\ninsecure = true\n'
        '[[registry]]\nlocation = "docker.io"\nblocked = true\n',
    }
    for name, text in settings.items():
        (home / name).write_text(text)
    (home / "config.json").write_text("{}")
    variables = {name: str(home / name) for name in settings}
    variables |= {"DOCKER_HOST": f"unix://{home}/socket", "DOCKER_CONFIG": str(home)}

    def run(*arguments):
        subprocess.run(["podman", *arguments], env=os.environ | variables, check=True, capture_output=True)

    _write_image(home / "image.tar")
    run("import", "--change", "ENV PATH=/usr/local/sbin:/usr/bin", home / "image.tar", IMAGE)
    run("tag", IMAGE, "docker.io/library/python:{}.{}".format(*sys.version_info))
    serve = ["podman", "system", "service", "--time", "3600", variables["DOCKER_HOST"]]
    with subprocess.Popen(serve, env=os.environ | variables, stderr=subprocess.DEVNULL) as service:
        assert until((home / "socket").exists)
        yield variables
        service.terminate()
    run("rmi", "--all", "--force")
    shutil.rmtree(home, ignore_errors=True)


def use(name, variables, monkeypatch):
    """Makes this the sandbox, and gives its engine."""
    from hunklab import sandbox

    for variable, value in (variables | {"HUNKLAB_SANDBOX": name}).items():
        monkeypatch.setenv(variable, value)
    assert isinstance(engine := sandbox.engine(), sandbox.Engine), engine
    return engine


@pytest.fixture(params=["podman", "docker"])
def engine(request, podman, monkeypatch):
    return use(request.param, podman, monkeypatch)
