"""A private Ollama with small real models, so that the demo needs no key and no set-up."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from hunklab.conda import ensure_prefix
from hunklab.errors import HunklabError, nearest
from hunklab.machine import cores
from hunklab.models.http import fetch
from hunklab.paths import cache_dir

# Each published tokenizer makes this many tokens of the probe. The wrong pre-tokenizer does not.
PROBE = "def f(_x):\n    if _x == 12:\n        return  -1\n\n\n    # (.5)\n    return 0\n"
PROBE_TOKENS = 29

# With the system message that the models' own template supplies where there is none.
SMOLLM2_TEMPLATE = (
    "{{ if not .System }}<|im_start|>system\n"
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n{{ end }}"
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)
# The published template in its thinking mode, which leaves the system turn open, with two changes. The
# date is fixed, so that a request means the same on any day. The reply is begun with <think>, since after a
# worked example without thoughts the model skips its own. From `.Thinking` Ollama learns their tags.
SMOLLM3_TEMPLATE = (
    "<|im_start|>system\n## Metadata\n\nKnowledge Cutoff Date: June 2025\nToday Date: 08 July 2025\n"
    "Reasoning Mode: /think\n\n## Custom Instructions\n\n{{ if .System }}{{ .System }}{{ else }}"
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face.{{ end }}\n\n"
    '{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}\n'
    "{{ if .Thinking }}<think>\n{{ .Thinking }}\n</think>\n{{ end }}{{ .Content }}<|im_end|>\n"
    "{{ end }}{{ end }}<|im_start|>assistant\n<think>\n"
)


class Weights(NamedTuple):
    hub_id: str
    revision: str
    size: str
    tensor_files: tuple[str, ...] = ("model.safetensors",)
    quantization: str = "Q8_0"
    template: str = SMOLLM2_TEMPLATE
    window: int = 8192


MODELS = {
    "smollm2:135m": Weights(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", "270 MB"
    ),
    "smollm2:360m": Weights(
        "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951", "720 MB"
    ),
    "smollm2:1.7b": Weights(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674", "3.4 GB"
    ),
    "smollm3:3b": Weights(
        "HuggingFaceTB/SmolLM3-3B",
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        "6.2 GB",
        tensor_files=("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
        quantization="Q4_0",  # a CPU reads all weights for each token, so half the bytes is twice the speed
        template=SMOLLM3_TEMPLATE,
        window=16384,
    ),
}
# The models' folder in the cache. Rename it when an entry above changes, so that it is installed afresh.
FOLDER = "a0e085a1d533"
# A Mac has no CUDA build to avoid.
OLLAMA = "ollama 0.24.*" if sys.platform == "darwin" else "ollama 0.24.* cpu*"
START_TIMEOUT_S = 120

# An edit copies most of its file, which a penalty on repeats would work against.
PARAMETERS = {"repeat_penalty": 1, "stop": ["<|im_start|>", "<|im_end|>"]}

# The subshell waits for the end of its input, which comes however our process ends, kill -9 included.
# It then kills the process group: the server, its model runners and itself.
_LIFELINE = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-'


@contextmanager
def serve(names: Iterable[str]) -> Iterator[str]:
    """Serve these MODELS on a free loopback port, installing what is missing, and yield the base URL."""
    wanted = list(dict.fromkeys(names))
    for name in wanted:
        if name not in MODELS:
            raise HunklabError(f"The demo server has no model {name!r}. {nearest(name, MODELS)}")
    home = cache_dir("ollama", FOLDER)
    if missing := _missing(home, wanted):
        if not find_spec("gguf"):
            raise HunklabError("The demo models need the gguf package: install hunklab with its demo extra.")
        _say(f"Setting up Ollama and {', '.join(missing)} in {home}. This happens once.")
    program = ensure_prefix([OLLAMA]) / "bin" / "ollama"
    with _running([str(program), "serve"], home) as port:
        if missing:
            with FileLock(home / "setup.lock"):
                _install(_missing(home, wanted), home, port)
        yield f"http://127.0.0.1:{port}/v1"


def is_installed(name: str) -> bool:
    return _marker(cache_dir("ollama", FOLDER), name).exists()


def _say(message: str) -> None:
    sys.stderr.write(message + "\n")
    sys.stderr.flush()


def _marker(home: Path, name: str) -> Path:
    return home / f"{name.replace(':', '-')}.ready"


def _missing(home: Path, names: list[str]) -> list[str]:
    return [name for name in names if not _marker(home, name).exists()]


@contextmanager
def _running(command: list[str], home: Path) -> Iterator[int]:
    # None of our environment is passed on: it holds keys, and the user's own OLLAMA_ settings.
    env = {
        "PATH": os.defpath,
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": "127.0.0.1:0",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # or a second server would delete a blob that the first is installing
        "OLLAMA_KEEP_ALIVE": "-1",
        "OLLAMA_NUM_PARALLEL": "1",
        "OLLAMA_FLASH_ATTENTION": "0",  # slower on a CPU
    }
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, "sh", *command],
            env=env,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        try:
            yield _await_port(server, log.fileno())
        finally:
            server.kill()  # a forked child may still hold the lifeline, and must not make us wait


def _await_port(server: subprocess.Popen[bytes], log: int) -> int:
    deadline = time.monotonic() + START_TIMEOUT_S
    while True:
        ended = server.poll() is not None
        said = os.pread(log, 2**20, 0).decode(errors="replace")
        if ended or time.monotonic() > deadline:
            raise HunklabError(f"The demo's Ollama did not start. It said: {said[-500:].strip()}")
        if listening := re.search(r"Listening on 127\.0\.0\.1:(\d+)\D", said):
            port = int(listening[1])
            _ask(port, "/api/version")  # answered once the server has finished starting
            return port
        time.sleep(0.02)


def _ask(port: int, path: str, body: dict[str, Any] | None = None) -> Any:
    try:
        status, answer = fetch(f"http://127.0.0.1:{port}{path}", body, timeout_s=600)
    except ConnectionError as error:
        raise HunklabError(f"The demo's Ollama did not answer {path}. {error}") from None
    if status != 200:
        raise HunklabError(f"The demo's Ollama refused {path}: {answer}")
    return answer


def _threads() -> int:
    """Half the cores: the threads wait for each other, so one that shares its core slows them all."""
    return min(max(cores() // 2, 1), 4)


def _install(names: list[str], home: Path, port: int) -> None:
    """A model counts once its marker is written. Each step before that can be taken again."""
    for name in names:
        digest, weights = _add_blob(name, home), MODELS[name]
        model = {"files": {"model.gguf": f"sha256:{digest}"}, "template": weights.template}
        parameters = {"num_ctx": weights.window, **PARAMETERS, "num_thread": _threads()}
        _ask(port, "/api/create", {"model": name, **model, "parameters": parameters, "stream": False})
        probe = {"prompt": PROBE, "raw": True, "options": {"num_predict": 1}, "keep_alive": 0}
        tokens = _ask(port, "/api/generate", {"model": name, **probe, "stream": False})["prompt_eval_count"]
        if tokens != PROBE_TOKENS:
            raise HunklabError(
                f"Ollama splits a test text into {tokens} tokens for {name}, where the model's own "
                f"tokenizer makes {PROBE_TOKENS}. Its replies could not be trusted."
            )
        _marker(home, name).touch()
        _say(f"  {name} is ready")


def _add_blob(name: str, home: Path) -> str:
    """Put the model's GGUF file where Ollama keeps blobs, which spares an upload, and return its digest."""
    from huggingface_hub import hf_hub_download

    from hunklab.models.demo_weights import FILES, write_gguf

    hub_id, revision, size, tensor_files, quantization, *_ = MODELS[name]
    staging = _marker(home, name).with_suffix(".download")
    _say(f"  {name}: downloading {hub_id} ({size})")
    try:
        for file in (*FILES, *tensor_files):
            hf_hub_download(hub_id, file, revision=revision, local_dir=staging)
    except Exception as error:  # the client's errors have no common base
        raise HunklabError(f"Cannot download {hub_id} from the Hub: {error}") from None
    _say(f"  {name}: quantizing")
    converted = staging / "model.gguf"
    try:
        write_gguf(staging, converted, quantization)
        with converted.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        (home / "models" / "blobs").mkdir(parents=True, exist_ok=True)
        converted.replace(home / "models" / "blobs" / f"sha256-{digest}")
    except OSError as error:
        raise HunklabError(f"Cannot write {name} to {home}: {error}.") from None
    shutil.rmtree(staging)
    return digest
