"""Run a command under bubblewrap: no network, no home folder, no keys, and nothing left running."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from hunklab.conda import ensure_prefix
from hunklab.errors import HunklabError
from hunklab.paths import cache_dir
from hunklab.sandbox.base import (
    HOME,
    STARTED,
    SYSTEM_PATH,
    Bind,
    Empty,
    Execution,
    Layers,
    Mount,
    network_settings,
)
from hunklab.sandbox.limits import DEFAULT_LIMITS, MIB, THREADS, Limits
from hunklab.sandbox.watch import watch

_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
_SYSTEM = (
    *(f"{root}/{name}" for root in ("", "/usr", "/usr/local") for name in _PROGRAM_FOLDERS),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache", "mime.types", "os-release")),
    *(f"/etc/{name}" for name in ("protocols", "services", "ssl/certs", "pki/tls/certs", "pki/ca-trust")),
    "/etc/texmf",
    "/var/lib/texmf",
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")
_VARIABLES = {"PATH": SYSTEM_PATH, "HOME": HOME, "LANG": "C.UTF-8", "TZ": "UTC", "USER": "root"}
_ALLOW = (
    "It needs Linux 5.11 or later with unprivileged user namespaces allowed "
    "(on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)."
)


class Bubblewrap:
    name = "bubblewrap"
    _works = False

    def unavailable(self) -> str | None:
        """Why it cannot run here, and what to do."""
        if sys.platform != "linux":
            return f"bubblewrap needs Linux, and this is {sys.platform}."
        if not self._works:
            try:
                self.run("true", [Layers([cache_dir("locks")], "/probe")])
            except (HunklabError, OSError) as error:
                return f"{str(error).rstrip('.')}. {_ALLOW}"
            self._works = True
        return None

    def run(
        self,
        script: str,
        mounts: Sequence[Mount] = (),
        variables: Mapping[str, str] | None = None,
        *,
        limits: Limits = DEFAULT_LIMITS,
        stdin: bytes = b"",
        network: bool = False,
    ) -> Execution:
        # The script is a child of the first process, whose end the kernel makes the end of all the others.
        launch = (
            f"ulimit -c 0 -d {limits.memory_mb * 1024} -f {limits.memory_mb * 1024} 2>/dev/null; "
            f"ulimit -u {THREADS} 2>/dev/null; "
            # A run that was started with `&` or nohup ignores signals, and tests of them would fail.
            "env --default-signal true 2>/dev/null && afresh='env --default-signal'; "
            f'mkdir -p "$HOME"; echo {STARTED.decode().strip()}; $afresh bash /run/script; exit $?'
        )
        files = {
            "/run/script": script,
            "/etc/passwd": f"root:x:0:0::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
            "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
            "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        }
        command = [str(ensure_prefix(["bubblewrap>=0.11"]) / "bin" / "bwrap"), *_isolation(limits)]
        with ExitStack() as stack:

            def descriptor(data: bytes) -> int:
                file = stack.enter_context(tempfile.TemporaryFile())
                file.write(data)
                file.seek(0)
                return file.fileno()

            passed = {at: descriptor(text.encode("utf-8", "surrogateescape")) for at, text in files.items()}
            for at, number in passed.items():
                command += ["--file", str(number), at]
            environment = _VARIABLES | dict(variables or {})
            if network:
                environment |= network_settings(*_CERTIFICATES)
                command.append("--share-net")
                for path in ("/etc/resolv.conf", "/etc/hosts", *map(os.environ.get, _CERTIFICATES)):
                    if path and not path.startswith(_SYSTEM):
                        command += ["--ro-bind-try", path, path]
            command += [word for mount in mounts for word in _arguments(mount)]
            command += ["--remount-ro", "/dev", "--remount-ro", "/", "bash", "-c", launch]
            # A session of its own keeps Ctrl-C from ending the tests, which would pass for a failure.
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=descriptor(stdin),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=list(passed.values()),
                start_new_session=True,
            )
        with process:
            try:
                output, limit = watch(process, limits)
            except BaseException:
                process.kill()
                raise
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        before, started, after = output.partition(STARTED)
        if not limit and not started:
            said = before.decode(errors="replace").strip()
            hint = " Set HUNKLAB_CACHE to a folder on a local disk." if "overlay" in said else ""
            raise HunklabError(f"The sandbox did not start: {said}{hint and '.'}{hint}")
        if not limit and process.returncode < 0:
            raise HunklabError(f"The sandbox was ended from outside, by signal {-process.returncode}.")
        return Execution(
            process.returncode, after.decode(errors="replace"), limit, usage.ru_utime + usage.ru_stime
        )


def _arguments(mount: Mount) -> list[str]:
    if isinstance(mount, Bind):
        return ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.at)]
    if isinstance(mount, Empty):
        return ["--tmpfs", mount.at, "--remount-ro", mount.at]
    sources = [word for layer in mount.sources for word in ("--overlay-src", str(layer))]
    if mount.keep is None:
        return [*sources, "--tmp-overlay", mount.at]
    work = mount.keep.with_name(f"{mount.keep.name}.work")
    mount.keep.mkdir(exist_ok=True)
    work.mkdir(exist_ok=True)
    return [*sources, "--overlay", str(mount.keep), str(work), mount.at]


def _isolation(limits: Limits) -> list[str]:
    words = "--unshare-all --unshare-user --disable-userns --uid 0 --gid 0 --cap-drop ALL --hostname sandbox"
    words += " --die-with-parent --as-pid-1 --chdir / --proc /proc --dev /dev"
    arguments = words.split()
    for at in ("/tmp", "/dev/shm"):
        arguments += ["--perms", "1777", "--size", str(limits.memory_mb * MIB), "--tmpfs", at]
    for path in filter(os.path.exists, _SYSTEM):
        is_alias = os.path.islink(path) and not path.startswith("/etc/")
        arguments += ["--symlink", os.readlink(path), path] if is_alias else _arguments(Bind(path, path))
    return arguments
