"""Docker and Podman, through their command-line clients, and the images that they hold."""

import json
import logging
import os
import shutil
import socket
import subprocess
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import psutil

from hunklab import cache, stopping
from hunklab.errors import HunklabError
from hunklab.keys import content_key
from hunklab.sandbox import registry

X86 = "linux/amd64"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_STARTS = {"docker": "Start Docker, or set DOCKER_HOST", "podman": "On a Mac, run `podman machine start`"}
_failures: dict[str, tuple[float, str]] = {}  # of pulls, so that a task's trials do not each wait for one


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    platform: str
    variables: tuple[str, ...]  # each as NAME=value


@dataclass(frozen=True)
class Engine:
    name: str  # its client's
    platform: str = ""

    def __call__(self, *arguments: str, wall_s: float = 600) -> str:
        deadline = time.monotonic() + wall_s
        with subprocess.Popen(
            [self.name, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as client:
            try:
                while time.monotonic() < deadline:
                    stopping.check()
                    with suppress(subprocess.TimeoutExpired):
                        output, errors = client.communicate(timeout=stopping.POLL_S)
                        if client.returncode:
                            said = errors.strip().rpartition("\n")[2].rstrip(".")
                            raise HunklabError(f"`{self.name} {arguments[0]}` failed: {said}.")
                        return output
            finally:
                client.kill()
        raise HunklabError(f"`{self.name} {arguments[0]}` gave no answer in {wall_s:g} s.")

    def remove(self, container: str) -> None:
        """With the volumes that its image asked for. It may be gone already."""
        with suppress(HunklabError):
            self("rm", "--force", "--volumes", container)

    def held(self, name: str) -> Image | None:
        try:
            (found, *_) = json.loads(self("image", "inspect", "--", name))
        except HunklabError:
            self("version", wall_s=60)  # an engine that has stopped lacks no image
            return None
        # Docker's containerd store may describe only the image for its own platform, unless asked.
        if not found.get("Architecture"):
            with suppress(HunklabError):  # clients before 28.1 lack the option
                (other, *_) = json.loads(self("image", "inspect", "--platform", X86, "--", name))
                found["Config"] = other.get("Config")
        variables = tuple((found.get("Config") or {}).get("Env") or ())
        platform = f"linux/{found['Architecture']}" if found.get("Architecture") else X86
        return Image(name, found["Id"].removeprefix("sha256:"), platform, variables)

    def platforms(self, name: str) -> list[str]:
        """In which to look for an image, best first. SWE-bench's own say x86_64 in their names."""
        return [X86] if "x86_64" in name else list(dict.fromkeys([self.platform, X86]))

    def image(self, name: str) -> Image:
        """Pulled if the engine lacks it. One that it holds is never updated."""
        if found := self.held(name):
            return found
        if not may_pull():
            raise HunklabError(f"{self.name} lacks the image {name}, and HUNKLAB_PULL is never.")
        with cache.lock(f"image-{name}"):
            when, failure = _failures.get(name, (0, ""))
            is_due = time.time() - when > cache.RETRY_AFTER_S and not self.held(name)
            if is_due and (failure := self._pull(name)):
                _failures[name] = time.time(), failure
        if found := self.held(name):
            return found
        raise HunklabError(f"Cannot pull {name}. {failure}".strip())

    def forecast(self, names: Collection[str]) -> str | None:
        """What using these images will download, and whether they will be emulated."""
        listed = self("images", "--format", "{{.Repository}}:{{.Tag}}").split()
        held = {
            registry.full_name(name.removeprefix("localhost/")).removesuffix(":latest") for name in listed
        }
        lacking = [name for name in names if registry.full_name(name).removesuffix(":latest") not in held]
        # The list does not show every form of a name, and asking for each of hundreds is slow.
        if len(lacking) <= registry.MOST_ASKED:
            lacking = [name for name in lacking if not self.held(name)]
        said = []
        if lacking and may_pull():
            size = registry.download_size({name: self.platforms(name) for name in lacking})
            count = lacking[0] if len(lacking) == 1 else f"{len(lacking):,} images"
            said += [f"{self.name} will pull {count}: {size}. Set HUNKLAB_PULL=never to pull nothing."]
        if any(self.platform not in self.platforms(name) for name in names):
            said += [f"Images for x86 are emulated on {self.platform}, which is several times slower."]
        return " ".join(said) or None

    def _pull(self, name: str) -> str:
        """Gives why it failed."""
        size = registry.download_size({name: self.platforms(name)})
        logging.getLogger("hunklab").warning("Pulling %s: %s.", name, size)
        failures = []
        for platform in self.platforms(name):
            try:
                self("pull", "--quiet", "--platform", platform, registry.full_name(name), wall_s=6 * 3600)
            except HunklabError as error:
                failures.append(str(error))
            else:
                return ""
        return failures[0]


def may_pull() -> bool:
    chosen = os.environ.get("HUNKLAB_PULL", "").strip() or "missing"
    if chosen not in ("missing", "never"):
        raise HunklabError(f"HUNKLAB_PULL must be missing or never, not {chosen!r}.")
    return chosen == "missing"


def connect(name: str) -> Engine:
    """Raises HunklabError with what to do. Also removes what dead processes of this machine left."""
    if not shutil.which(name):
        raise HunklabError(f"{name} is not installed.")
    try:
        info = json.loads(Engine(name)("info", "--format", "{{json .}}", wall_s=60))
    except (HunklabError, ValueError) as error:
        raise HunklabError(f"{error} {_STARTS[name]}.") from None
    host = info.get("host") or {"os": info.get("OSType"), "arch": info.get("Architecture")}
    if host["os"] != "linux":
        said = " ".join(info.get("ServerErrors") or ["It runs no Linux containers."])
        raise HunklabError(f"{name} does not work: {said} {_STARTS[name]}.")
    engine = Engine(name, f"linux/{_ARCHITECTURES.get(host['arch'], host['arch'])}")
    # A container ends with its client's input, unless the client was killed before it started it.
    for left in engine("ps", "--all", "--filter", f"name={_prefix()}", "--format", "{{.Names}}").split():
        pid = left.removeprefix(_prefix()).partition("-")[0]
        if pid.isdigit() and not psutil.pid_exists(int(pid)):
            engine.remove(left)
    return engine


def new_name() -> str:
    """For a container. It says which process of which machine owns it."""
    return f"{_prefix()}{os.getpid()}-{uuid.uuid4().hex[:8]}"


def _prefix() -> str:
    # Two hunklabs that themselves run in containers may share an engine and a host name, but no process ids.
    processes = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return f"hunklab-{content_key(socket.gethostname(), processes)[:8]}-"
