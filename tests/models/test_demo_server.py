import json
import os
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import psutil
import pytest

from hunklab import HunklabError
from hunklab.models import demo_server
from hunklab.models.demo_server import serve
from hunklab.models.demo_weights import write_gguf

SMALL = "smollm2:135m"

# Stands in for the ollama program: it has a child, as Ollama has model runners, and notes what it is asked.
OLLAMA = f"""#!{sys.executable}
import http.server, json, os, pathlib, socketserver, subprocess
here = pathlib.Path(__file__).parent
runner = subprocess.Popen(["sleep", "60"])
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/api/create":
            with open(here / "created", "ab") as created:
                created.write(body + b"\\n")
        self.send_response(200)
        self.end_headers()
        state = dict(env=dict(os.environ), pids=[os.getpid(), runner.pid])
        state["prompt_eval_count"] = int((here / "tokens").read_text())
        self.wfile.write(json.dumps(state).encode())
    do_POST = do_GET
server = socketserver.TCPServer(("127.0.0.1", 0), Handler)  # HTTPServer looks up its name: 35 s on some Macs
print(f"Listening on 127.0.0.1:{{server.server_address[1]}} (version 0)", flush=True)
server.serve_forever()
"""
WEIGHTS = np.arange(32 * 32, dtype=np.float32).reshape(32, 32) // 32  # each row holds its own number


def tiny_model(folder, model_type="llama"):
    folder.mkdir(exist_ok=True)
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 4, "num_hidden_layers": 1}
    others = ["vocab_size", "max_position_embeddings", "intermediate_size", "bos_token_id", "eos_token_id"]
    config = sizes | dict.fromkeys(others, 2) | {"rms_norm_eps": 1e-5, "rope_theta": 1e5}
    config["model_type"] = model_type
    (folder / "config.json").write_text(json.dumps(config))
    vocabulary = {"vocab": {"b": 2, "<s>": 0, "a": 1}, "merges": ["a b"]}
    added = [{"content": "<s>", "id": 0, "special": True}]
    if model_type == "smollm3":
        vocabulary["merges"] = [["a", "b"]]
        added.append({"content": "<think>", "id": 3, "special": False})
    (folder / "tokenizer.json").write_text(json.dumps({"model": vocabulary, "added_tokens": added}))
    header, data = {"__metadata__": {}}, b""
    tensors = {f"model.layers.0.self_attn.{kind}_proj.weight": WEIGHTS for kind in "qv"}
    for name, values in (tensors | {"model.norm.weight": WEIGHTS[3]}).items():
        bits = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(data), len(data + bits)]}
        data += bits
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The folder of a scripted Ollama, with a Hub that serves a tiny model and an empty cache."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "ollama").write_text(OLLAMA)
    (folder / "ollama").chmod(0o755)
    (folder / "tokens").write_text(str(demo_server.PROBE_TOKENS))
    monkeypatch.setenv("HUNKLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(demo_server, "ensure_prefix", lambda specs: tmp_path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, local_dir, **__: tiny_model(local_dir))
    return folder


def ask(url, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, body and json.dumps(body).encode()) as response:
        return json.load(response)


def all_end(pids):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(400):
        if not any(map(alive, pids)):
            return True
        time.sleep(0.05)
    return False


def test_conversion_names_the_right_tokenizer_and_pairs_rotary_rows(tmp_path):
    tiny_model(tmp_path)
    write_gguf(tmp_path, tmp_path / "model.gguf")
    model = gguf.GGUFReader(tmp_path / "model.gguf")
    assert model.fields["tokenizer.ggml.pre"].contents() == "smollm"
    assert model.fields["tokenizer.ggml.tokens"].contents() == ["<s>", "a", "b"]
    values = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in model.tensors}
    assert list(values["blk.0.attn_q.weight"][:10, 0].round()) == [0, 4, 1, 5, 2, 6, 3, 7, 8, 12]
    assert np.allclose(values["blk.0.attn_v.weight"], WEIGHTS, rtol=0.01)
    assert np.array_equal(values["output_norm.weight"], WEIGHTS[3])


def test_smollm3_has_its_own_architecture_and_keeps_its_think_tag_in_replies(tmp_path):
    tiny_model(tmp_path, "smollm3")
    write_gguf(tmp_path, tmp_path / "model.gguf", "Q4_0")
    model = gguf.GGUFReader(tmp_path / "model.gguf")
    said = {name.removeprefix("tokenizer.ggml."): field.contents() for name, field in model.fields.items()}
    assert (said["general.architecture"], said["pre"], said["merges"]) == ("smollm3", "llama-bpe", ["a b"])
    assert (said["tokens"][3], said["token_type"][3]) == ("<think>", gguf.TokenType.USER_DEFINED)
    assert {tensor.tensor_type.name for tensor in model.tensors} == {"Q4_0", "F32"}


def test_runs_side_by_side_install_once_and_leave_only_the_blob(programs, tmp_path):
    def visit(_):
        with serve([SMALL, SMALL]) as url:
            return ask(url)["pids"]

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(visit, range(2))
    assert all_end(first + second + visit(None))
    (created,) = map(json.loads, (programs / "created").read_text().splitlines())
    assert (created["model"], created["parameters"]["num_ctx"]) == (SMALL, 8192)
    (kept,) = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size]
    assert kept.name == created["files"]["model.gguf"].replace(":", "-")


def test_the_server_has_its_own_home_and_none_of_our_environment(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    monkeypatch.setenv("OLLAMA_MODELS", "the user's")
    with serve([]) as url:
        env = ask(url)["env"]
    assert "s3cret" not in env.values()
    assert all(env[name].startswith(str(tmp_path / "cache")) for name in ("HOME", "OLLAMA_MODELS"))
    assert (env["OLLAMA_HOST"], env["OLLAMA_NO_CLOUD"]) == ("127.0.0.1:0", "1")


def test_a_wrong_tokenizer_never_counts_as_installed(programs):
    (programs / "tokens").write_text("34")
    for _ in range(2):
        with pytest.raises(HunklabError, match="into 34 tokens"), serve([SMALL]):
            pass


def test_the_server_dies_with_us_on_kill_9(programs):
    script = (
        "import sys, pathlib; from hunklab.models import demo_server as d\n"
        "d.ensure_prefix = lambda specs: pathlib.Path(sys.argv[1])\n"
        "with d.serve([]) as url: print(url, flush=True); input()"
    )
    command = [sys.executable, "-c", script, programs.parent]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        pids = ask(owner.stdout.readline().strip())["pids"]
        owner.kill()
        assert all_end(pids)


def test_a_server_that_does_not_start_is_quoted(programs):
    (programs / "ollama").write_text("#!/bin/sh\necho no such library; exit 1")
    with pytest.raises(HunklabError, match="did not start.*no such library"), serve([]):
        pass


def test_an_unknown_model_names_the_nearest():
    with pytest.raises(HunklabError, match="Did you mean 'smollm2:360m'"), serve(["smollm:360m"]):
        pass


@pytest.mark.skipif(
    "HUNKLAB_TEST_DOWNLOADS" not in os.environ, reason="downloads Ollama and 270 MB of weights"
)
def test_the_real_model_answers_and_keeps_its_digest():
    seen = []
    for _ in range(2):
        with serve([SMALL]) as url:
            seen.append(ask(url.replace("/v1", "/api/tags"))["models"][0]["digest"])
            messages = [{"role": "user", "content": "What is the capital of France?"}]
            request = {"model": SMALL, "messages": messages, "temperature": 0, "max_tokens": 12}
            assert "Paris" in ask(f"{url}/chat/completions", request)["choices"][0]["message"]["content"]
    assert seen[0] == seen[1]
