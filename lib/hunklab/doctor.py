"""What works on this machine, and what to do about the rest. No model is asked or loaded."""

import os
import platform
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from urllib.parse import urlsplit

from hunklab import __version__, cache, sandbox
from hunklab.errors import HunklabError, nearest
from hunklab.models import demo_server
from hunklab.models.endpoint import Endpoint
from hunklab.models.http import fetch
from hunklab.models.identity import read_facts
from hunklab.models.secret import Secret
from hunklab.models.settings import DEMO_URL, Model
from hunklab.paths import cache_dir
from hunklab.stopping import stoppable_pool
from hunklab.sweep.params import Params
from hunklab.tasks.git import Git
from hunklab.text import shorten

LEAST_FREE_GB = 2
_TEX_FILES = ("booktabs.sty", "caption.sty", "geometry.sty", "lmodern.sty")
_ANYWHERE = {"git": "conda install -c conda-forge git", "Ollama": "conda install -c conda-forge ollama"}
_INSTALL = {
    "brew": {
        "git": "xcode-select --install",
        "TeX": "brew install --cask mactex-no-gui",
        "Ollama": "brew install ollama",
        "podman": "brew install podman && podman machine init --now",
    },
    "apt-get": {
        "git": "sudo apt-get install git",
        "podman": "sudo apt-get install podman",
        "TeX": "sudo apt-get install texlive-latex-recommended texlive-fonts-recommended lmodern",
    },
    "dnf": {
        "git": "sudo dnf install git",
        "podman": "sudo dnf install podman",
        "TeX": "sudo dnf install texlive-collection-latexrecommended texlive-lm",
    },
    "pacman": {
        "git": "sudo pacman -S git",
        "podman": "sudo pacman -S podman",
        "TeX": "sudo pacman -S texlive-latexrecommended texlive-fontsrecommended",
    },
}


@dataclass(frozen=True)
class Check:
    name: str
    works: bool
    words: str
    needed: bool = True
    command: str = ""  # that mends it


class _Lacking(HunklabError):
    def __init__(self, words: str, command: str) -> None:
        super().__init__(words)
        self.command = command


def examine(params: Params | None = None) -> list[Check]:
    """With `params`, that study's servers and keys are checked in place of the usual Ollama."""
    with stoppable_pool(8) as pool:
        if params is None:
            asked = [pool.submit(_check, "Ollama", _ollama, needed=False)]
        else:
            tiers = [tier for model in params.models for tier in model.tiers or [model]]
            asked = [pool.submit(_check, tier.name, partial(_model, tier)) for tier in tiers]
        checks = [_check("git", _git), _check("cache", _cache), *_sandboxes(not params or params.grade)]
        checks += [_check("TeX", _tex, needed=False)]
        if params:
            checks.append(_check("conditions", partial(_conditions, params)))
        else:
            checks.append(_check("demo", _demo, needed=False))
        return checks + [answer.result() for answer in asked]


def describe(checks: Sequence[Check]) -> str:
    system = f"macOS {platform.mac_ver()[0]}".strip() if sys.platform == "darwin" else platform.system()
    lines = [f"hunklab {__version__}, Python {platform.python_version()}, {system} on {platform.machine()}"]
    width, columns = max(len(check.name) for check in checks), shutil.get_terminal_size((110, 0)).columns
    for check in checks:
        head = f"{'ok' if check.works else 'FAIL' if check.needed else 'no':<5}{check.name:<{width}}  "
        wrapper = textwrap.TextWrapper(
            columns, head, " " * len(head), break_long_words=False, break_on_hyphens=False
        )
        lines += wrapper.wrap("".join(c if c.isprintable() else " " for c in shorten(check.words, 700)))
        if check.command:  # never broken, so that it can be copied
            lines.append(f"{' ' * len(head)}$ {check.command}")
    return "\n".join(lines)


def _check(name: str, look: Callable[[], str], needed: bool = True) -> Check:
    try:
        return Check(name, True, look(), needed)
    except (HunklabError, OSError, subprocess.SubprocessError) as error:
        return Check(name, False, str(error), needed, getattr(error, "command", ""))


def _install(what: str) -> str:
    managers: Iterable[str] = ["brew"] if sys.platform == "darwin" else ["apt-get", "dnf", "pacman"]
    manager = next((name for name in managers if name == "brew" or shutil.which(name)), "")
    return _INSTALL.get(manager, {}).get(what, _ANYWHERE.get(what, ""))


def _git() -> str:
    try:
        return Git().text("--version").strip()
    except HunklabError as error:
        raise _Lacking(str(error), _install("git")) from None


def _cache() -> str:
    elsewhere = "Set HUNKLAB_CACHE to a folder on a local disk."
    try:
        with cache.lock("doctor"), cache.scratch() as folder:
            free = shutil.disk_usage(folder).free / 1e9
    except OSError as error:
        raise HunklabError(f"Cannot write {error.filename}: {error.strerror}. {elsewhere}") from None
    words = f"{cache_dir()}, with {free:,.1f} GB free"
    if free < LEAST_FREE_GB:
        raise _Lacking(f"{words}. Set HUNKLAB_CACHE to a larger disk, or clear it.", "hunklab cache --clear")
    return words


def _sandboxes(needed: bool) -> list[Check]:
    try:
        chosen, found = sandbox.chosen(), sandbox.survey()
    except (HunklabError, OSError) as error:
        return [Check("sandbox", False, str(error), needed)]
    usable = [name for name, why in found.items() if why is None and chosen in ("auto", name)]
    if usable == ["bubblewrap"]:
        words = "bubblewrap, for Python tasks. Those with an image of their own need Docker or Podman."
        words += "" if chosen == "auto" else " HUNKLAB_SANDBOX rules out both."
    elif usable:
        words = " and ".join(usable[: 2 if "bubblewrap" in usable else 1])
    elif chosen == "auto":
        words = "Patches stay not_graded, and no agent runs. Any one of these is enough:"
    else:
        words = f"HUNKLAB_SANDBOX names {chosen}, which does not work. Mend it, or unset the variable."
    checks = [Check("sandbox", bool(usable), words, needed)]
    has_engine = any(found[name] is None for name in sandbox.ENGINES)
    for name, why in found.items():
        command = "" if has_engine or shutil.which(name) else _install(name)
        works = "answers; no container was tried" if name in sandbox.ENGINES else "runs a command"
        checks.append(Check(f"  {name}", why is None, why or works, False, command))
    return checks


def _conditions(params: Params) -> str:
    """As before a run: an agent needs a sandbox even where nothing is graded, and some kinds a package."""
    for condition in params.conditions:
        condition.check()
    return "each can run here"


def _tex() -> str:
    lacking = [program for program in ("pdflatex", "kpsewhich") if not shutil.which(program)]
    if not lacking:
        found = subprocess.run(["kpsewhich", *_TEX_FILES], capture_output=True, timeout=60).stdout
        lacking = [name for name in _TEX_FILES if f"/{name}".encode() not in found]
    if lacking:
        raise _Lacking(f"There is no {lacking[0]}. Only `hunklab paper` needs TeX Live.", _install("TeX"))
    return str(shutil.which("pdflatex"))


def _demo(name: str = "") -> str:
    if name and name not in demo_server.MODELS:
        raise HunklabError(f"The demo server has no model {name!r}. {nearest(name, demo_server.MODELS)}")
    names = [name] if name else list(demo_server.MODELS)
    ready = [one for one in names if demo_server.is_installed(one)]
    if not ready and not find_spec("gguf"):
        raise _Lacking("The demo models need one more package.", "pip install gguf")
    return f"installed: {', '.join(ready)}" if ready else "the first run downloads its model"


def _ollama() -> str:
    given = os.environ.get("OLLAMA_HOST", "").strip()
    try:
        at = urlsplit(given if "://" in given else f"//{given}")
        host = "127.0.0.1" if at.hostname in (None, "0.0.0.0", "::") else str(at.hostname)
        port = at.port or {"http": 80, "https": 443}.get(at.scheme, 11434)
    except ValueError:
        raise HunklabError("OLLAMA_HOST is not an address.") from None
    root = f"{at.scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    try:
        listed = fetch(f"{root}/api/tags", timeout_s=5)[1]
    except ConnectionError:
        start = "ollama serve" if shutil.which("ollama") else _install("Ollama")
        raise _Lacking(f"Nothing answers at {root}. A study may use any other server.", start) from None
    models = listed.get("models") if isinstance(listed, dict) else None
    if not isinstance(models, list) or not all(isinstance(model, dict) for model in models):
        raise HunklabError(f"What answers at {root} is not Ollama.")
    if not models:
        raise _Lacking(f"It answers at {root}, and has no model yet.", "ollama pull MODEL")
    more = f" and {len(models) - 5} more" if len(models) > 5 else ""
    return f"{root}/v1 has {', '.join(str(model.get('name')) for model in models[:5])}{more}"


def _model(model: Model) -> str:
    if model.base_url == DEMO_URL:
        return _demo(model.api_name)
    if model.api_key_env and not os.environ.get(model.api_key_env, "").strip():
        raise _Lacking("Its key is not set.", f"export {model.api_key_env}=...")
    secret = Secret(model.api_key())
    try:
        return secret.hide(_server(model))
    except HunklabError as error:
        raise HunklabError(secret.hide(str(error).removeprefix(f"{model.name}: "))) from None


def _server(model: Model) -> str:
    url, name = model.base_url, model.api_name
    endpoint = Endpoint(model, url, read_facts(model, url, load=False), "")
    endpoint.check()
    kind = endpoint.facts["server"]
    words = f"{kind} at {url}" + (f", with a window of {endpoint.window:,} tokens" if endpoint.window else "")
    if kind == "ollama" and not endpoint.facts.get("window"):
        words += ". Its own window is not checked: that shows only once the model is loaded."
    status, found = fetch(f"{url}/models", key=model.api_key())
    # Anthropic lists its models under another header. With 403, a key may still be good for calls.
    if status == 401 and model.api_key_env and urlsplit(url).hostname != "api.anthropic.com":
        raise HunklabError(f"{url} refuses the key in {model.api_key_env} (HTTP {status}).")
    entries = found.get("data") if isinstance(found, dict) else found
    if kind == "openai-compatible":
        if status != 200 or not isinstance(entries, list):
            return f"{url} answers, but lists no models (HTTP {status}), so only a call can tell more"
        names = [str(entry.get("id")).removeprefix("models/") for entry in entries if isinstance(entry, dict)]
        if name.removeprefix("models/") not in names:  # it may still be an alias, or a deployment
            words += f". It does not list {name!r}, so a call may fail. {nearest(name, names)}"
    return words
