"""Executing a notebook with papermill, in a kernel of the interpreter that hunklab runs in."""

import logging
import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from hunklab.errors import HunklabError
from hunklab.machine import allow_open_files

# IPython's history would put the parameters in a database that parallel kernels fight over.
_COMMAND = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
_COMMAND += ["--HistoryManager.enabled=False"]


class Kernels:
    """Executes notebooks, from any number of threads, and can end those that are running."""

    def __init__(self) -> None:
        self._managers: set[AsyncKernelManager] = set()
        self._ended = False
        allow_open_files()

    def execute(self, template: Path, executed: Path, parameters: dict[str, Any]) -> None:
        owner, mine = self, set()

        class Manager(AsyncKernelManager):
            @property
            def kernel_spec(self) -> KernelSpec:
                return KernelSpec(argv=_COMMAND, language="python")

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**options)
                mine.add(self)
                owner._managers.add(self)
                if owner._ended:
                    owner.end()

        executed.parent.mkdir(parents=True, exist_ok=True)
        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        # Sockets in a private folder: no race for ports, and no other user can reach the kernel.
        with tempfile.TemporaryDirectory(prefix="hunklab-") as sockets:
            try:
                papermill.execute_notebook(
                    _literal(template),
                    _literal(executed),
                    parameters,
                    kernel_name="python3",
                    language="python",
                    progress_bar=False,
                    request_save_on_cell_execute=False,
                    start_timeout=300,
                    kernel_manager_class=Manager,
                    shutdown_kernel="immediate",
                    config=Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/kernel"}),
                )
            except papermill.PapermillExecutionError as error:
                ours = error.ename in ("HunklabError", "CannotWrite")
                raise HunklabError(
                    error.evalue if ours else f"{error.ename}: {error.evalue} See {executed}."
                ) from None
            except DeadKernelError:
                raise HunklabError("Its kernel died. Out of memory?") from None
            finally:
                self._managers -= mine

    def end(self) -> None:
        """Everything that they have done is on disk already, so there is nothing to wind down."""
        self._ended = True
        for manager in list(self._managers):
            # macOS refuses to signal a group that holds only zombies.
            with suppress(ProcessLookupError, PermissionError, AttributeError, TypeError):
                os.killpg(manager.provisioner.pgid, signal.SIGKILL)  # type: ignore[union-attr]


def _literal(path: Path) -> str:
    """papermill reads a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
