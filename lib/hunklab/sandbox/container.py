"""Run commands in a container. Nothing is mounted, so the engine may be on another machine."""

import base64
import os
import re
import selectors
import shlex
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hunklab import stopping
from hunklab.errors import HunklabError
from hunklab.sandbox.base import STARTED, SYSTEM_PATH, Execution, network_settings
from hunklab.sandbox.engines import Engine, Image, new_name
from hunklab.sandbox.limits import DEFAULT_LIMITS, MIB, THREADS, Limits

PATIENCE_S = 300  # with the engine, for a start, a transfer or an end
TICKS_PER_S = 100
EMULATED_SLOWDOWN = 5  # limits on wall time grow by this, so that emulation does not pass for a slow patch
LEAST_FREE_MB = 1024  # a build that fills the disk may delete much of its output as it fails
# Root may do to the container's own files and processes what it does in the official harness.
_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID")
_EMULATION = (
    "Let the engine emulate it: turn on Rosetta or QEMU in Docker Desktop, or install qemu-user-static."
)


@dataclass(frozen=True)
class Container:
    """An image's programs and files, and nothing of the host."""

    engine: Engine
    image: Image

    @property
    def is_emulated(self) -> bool:
        return self.image.platform != self.engine.platform

    @property
    def name(self) -> str:
        emulated = f" as {self.image.platform}" if self.is_emulated else ""
        return f"{self.engine.name} {self.image.name}@{self.image.id[:12]}{emulated}"

    def run(
        self,
        script: str,
        *,
        variables: Mapping[str, str] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        stdin: bytes = b"",
        network: bool = False,
    ) -> Execution:
        with self.session(network=network) as session:
            return session.run(script, variables=variables, limits=limits, stdin=stdin)

    @contextmanager
    def session(self, *, network: bool = False) -> Iterator["Session"]:
        """One container, whose files last from one command to the next. Its processes do not."""
        name = new_name()
        options = (
            f"run --interactive --rm --name {name} --pull never --platform {self.image.platform} --user 0:0 "
            f"--network {'host' if network else 'none --hostname localhost'} --pids-limit {THREADS} "
            "--security-opt no-new-privileges --cap-drop ALL --init=false --no-healthcheck --log-driver none "
            f"--stop-signal KILL --shm-size 2g --workdir / --cap-add {' --cap-add '.join(_CAPABILITIES)}"
        )
        # An engine hands the host's proxy settings on, with their passwords. `env -i` drops them.
        start = ["--entrypoint", "env", self.image.id, "-i", f"PATH={SYSTEM_PATH}", "HOME=/root"]
        supervisor = Path(__file__).with_name("supervisor.sh").read_text("utf-8")
        # A session of its own keeps Ctrl-C from ending the tests, which would pass for a failure.
        with subprocess.Popen(
            [self.engine.name, *options.split(), *start, *self.image.variables, "bash", "-c", supervisor],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        ) as client:
            try:
                yield Session(self, name, client, network_settings() if network else {})
            finally:
                try:
                    client.communicate(timeout=30)
                except subprocess.TimeoutExpired:
                    client.kill()
                if client.wait():
                    self.engine.remove(name)


class Session:
    def __init__(
        self, container: Container, name: str, client: "subprocess.Popen[bytes]", variables: dict[str, str]
    ) -> None:
        assert client.stdin and client.stdout and client.stderr
        self._engine, self._name, self._variables = container.engine, name, variables
        self._input, self._output, self._errors = (
            f.fileno() for f in (client.stdin, client.stdout, client.stderr)
        )
        self._received, self._complaints = bytearray(), b""
        self._slowdown = EMULATED_SLOWDOWN if container.is_emulated else 1
        os.set_blocking(self._input, False)
        try:
            self._exchange(b"", re.escape(STARTED))
        except HunklabError as error:
            said = f"{error} {self._received[-500:].decode(errors='replace')}".strip()
            foreign = container.is_emulated and "exec format error" in said.lower()
            hint = f" The image is for {container.image.platform}. {_EMULATION}" if foreign else ""
            raise HunklabError(f"{container.image.name} did not start. {said}{hint}") from None

    def run(
        self,
        script: str,
        *,
        variables: Mapping[str, str] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        stdin: bytes = b"",
    ) -> Execution:
        settings = [f"{name}={value}" for name, value in {**self._variables, **(variables or {})}.items()]
        # On the script's first line, so that errors give its own line numbers.
        script = f"export {shlex.join(settings)}; {script}" if settings else script
        # Engines take certain bytes of their input for the keys that detach a terminal.
        parts = [base64.b64encode(part) for part in (script.encode("utf-8", "surrogateescape"), stdin)]
        mark, ticks = uuid.uuid4().hex.encode(), int(min(limits.cpu_s * TICKS_PER_S, 2**60))
        numbers = (len(parts[0]), len(parts[1]), ticks, limits.memory_mb * 1024, limits.processes)
        self._received.clear()
        self._exchange(b"%s %d %d %d %d %d\n" % (mark, *numbers) + b"".join(parts), mark + b"-start\n")
        wall_s = limits.wall_s * self._slowdown
        exited = self._wait(b"", mark + rb"-exit (\d+)\n", wall_s, limits.output_mb * MIB)
        too_long = len(self._received) > limits.output_mb * MIB
        used, starved, free, reached = self._exchange(b"\n\n", mark + rb"-end (-?\d+) (\d+) (\d+) (\w*)\.\n")
        output = bytes(self._received).partition(mark + b"-start\n")[2].partition(mark + b"-")[0]
        if not reached and int(free) < LEAST_FREE_MB * MIB and b"no space left" in output.lower():
            raise HunklabError(
                f"The disk of {self._engine.name} is full. Remove images, or give its virtual machine more."
            )
        limit = reached.decode() or ("output" if too_long else None if exited else "time")
        code = int(exited[0]) if exited and not limit else 137
        cpu_s = max(0, int(used)) / TICKS_PER_S
        return Execution(code, output.decode(errors="replace"), limit, cpu_s, int(starved) > 0)

    def save(self, image: str) -> None:
        """Keep the files as a local image, without the last script and its network settings."""
        self._variables = {}
        self.run("true")
        self._engine("commit", self._name, image)

    def _exchange(self, data: bytes, answer: bytes) -> tuple[bytes, ...]:
        if (found := self._wait(data, answer, PATIENCE_S + len(data) / MIB)) is None:
            raise HunklabError("The container does not answer.")
        return found

    def _wait(
        self, data: bytes, answer: bytes, wall_s: float, most_bytes: float = float("inf")
    ) -> tuple[bytes, ...] | None:
        """Send, and receive up to the pattern. Gives its groups, or None at a limit."""
        unsent, pattern, searched = memoryview(data), re.compile(answer), 0
        deadline = time.monotonic() + wall_s
        with selectors.DefaultSelector() as pipes:
            pipes.register(self._output, selectors.EVENT_READ)
            pipes.register(self._errors, selectors.EVENT_READ)
            if unsent:
                pipes.register(self._input, selectors.EVENT_WRITE)
            while not (found := pattern.search(self._received, searched)):
                stopping.check()
                if time.monotonic() > deadline or len(self._received) > most_bytes:
                    return None
                if not {self._output, self._errors} & pipes.get_map().keys():
                    said = " ".join(self._complaints.decode(errors="replace").split())
                    raise HunklabError(f"The container ended: {said or 'it or its engine was stopped'}")
                searched = max(0, len(self._received) - 200)
                for key, _ in pipes.select(stopping.POLL_S):
                    if key.fd == self._input:
                        try:
                            unsent = unsent[os.write(key.fd, unsent[:MIB]) :]
                        except BrokenPipeError:
                            unsent = unsent[:0]
                        if not unsent:
                            pipes.unregister(key.fd)
                    elif not (chunk := os.read(key.fd, MIB)):
                        pipes.unregister(key.fd)
                    elif key.fd == self._output:
                        self._received += chunk
                    else:
                        self._complaints = (self._complaints + chunk)[-1000:]
        return tuple(map(bytes, found.groups()))
