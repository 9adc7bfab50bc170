"""Asking a server what it serves. No question here makes the model generate anything."""

import re
from typing import Any

from hunklab.errors import HunklabError, nearest
from hunklab.models.http import fetch
from hunklab.models.settings import Model

LOAD_S = 600
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repeat_penalty")

Facts = dict[str, Any]


def read_facts(model: Model, base_url: str, load: bool = True) -> Facts:
    """What the server states of the model's identity and window. A probe that fails adds no fact.

    Without `load`, Ollama is not made to load the model to tell the window.
    """
    root = base_url.removesuffix("/v1")
    try:
        listed = _listed(model, base_url)
        facts = _llama_cpp(model, root, listed) or _ollama(model, root, listed, load)
    except ConnectionError as error:
        raise HunklabError(
            f"{model.name}: nothing answers at {base_url}. {error} Start the server, or correct base_url."
        ) from None
    if facts and root == base_url and facts["server"] == "ollama":
        raise HunklabError(f"{model.name}: Ollama's OpenAI API is under /v1. Set base_url to {root}/v1.")
    facts = facts or _generic(model, base_url, listed)
    return {name: value for name, value in facts.items() if value is not None}


def _probe(model: Model, url: str, body: Any = None, timeout_s: float = 20) -> dict[str, Any]:
    status, found = fetch(url, body, model.api_key(), timeout_s)
    return found if status == 200 and isinstance(found, dict) else {}


def _listed(model: Model, base_url: str) -> list[dict[str, Any]]:
    status, found = fetch(f"{base_url}/models", key=model.api_key())
    # Anthropic lists its models under another header, so only a call can tell that a key is bad.
    if status == 401 and not model.api_key_env:
        raise HunklabError(
            f"{model.name}: {base_url} wants a key (HTTP 401). Name its variable in api_key_env."
        )
    if status in (429, 502, 503, 504):
        raise HunklabError(f"{model.name}: {base_url} is not ready (HTTP {status}). Try again shortly.")
    entries = found.get("data") if isinstance(found, dict) else found
    if status != 200 or not isinstance(entries, list):
        return []
    return [entry for entry in entries if isinstance(entry, dict)]


def _generic(model: Model, base_url: str, listed: list[dict[str, Any]]) -> Facts:
    entry = next((entry for entry in listed if entry.get("id") == model.api_name), {})
    provider = entry.get("top_provider") or {}
    return {
        "server": "openai-compatible",
        "base_url": base_url,
        "model": model.api_name,
        "weights": entry.get("root"),
        "window": entry.get("max_model_len") or entry.get("context_window") or entry.get("context_length"),
        "max_tokens": entry.get("max_completion_tokens") or provider.get("max_completion_tokens"),
    }


def _llama_cpp(model: Model, root: str, listed: list[dict[str, Any]]) -> Facts | None:
    props = _probe(model, f"{root}/props")
    # A router in front of several models has no file of its own, and tells them apart by name.
    if props.get("model_path") in (None, "none"):
        return None
    meta = (listed[0].get("meta") if listed else None) or {}
    defaults = props.get("default_generation_settings") or {}
    sampling = {name: value for name, value in (defaults.get("params") or {}).items() if name in _SAMPLING}
    return {
        "server": "llama.cpp",
        "weights": props["model_path"],
        "size": meta.get("size"),
        "parameters": meta.get("n_params"),
        "build": props.get("build_info"),
        "window": defaults.get("n_ctx"),
        "sampling": sampling or None,
    }


def _ollama(model: Model, root: str, listed: list[dict[str, Any]], load: bool) -> Facts | None:
    tags = _probe(model, f"{root}/api/tags").get("models")
    if not isinstance(tags, list) or not all(isinstance(tag, dict) and tag.get("digest") for tag in tags):
        return None
    if any(tag.get("size") == 0 or "sglang" in str(tag["digest"]) for tag in tags):
        return _sglang(model, root, listed)
    name = model.api_name
    served = {str(tag.get("name")).lower(): tag for tag in tags}
    tag = served.get(name.lower()) or served.get(f"{name.lower()}:latest")
    if tag is None:
        raise HunklabError(
            f"{model.name}: Ollama at {root} has no model {name!r}. Run `ollama pull {name}`. "
            + nearest(name, served)
        )
    shown = _probe(model, f"{root}/api/show", {"model": name})
    details = tag.get("details") or {}
    return {
        "server": "ollama",
        "digest": tag["digest"],
        "quantization": details.get("quantization_level"),
        "parameters": details.get("parameter_size"),
        "thinks": "thinking" in shown["capabilities"] if shown.get("capabilities") else None,
        "window": _ollama_window(model, root, tag, shown, load),
    }


def _sglang(model: Model, root: str, listed: list[dict[str, Any]]) -> Facts:
    """It imitates Ollama's list with one digest for all models, and answers to any name."""
    about = _probe(model, f"{root}/model_info") or _probe(model, f"{root}/get_model_info")
    facts = _generic(model, f"{root}/v1", listed)
    served = listed[0] if listed else {}
    return facts | {
        "served_as": served.get("id"),
        "model_path": about.get("model_path"),
        "window": facts["window"] or served.get("max_model_len"),
    }


def _ollama_window(
    model: Model, root: str, tag: dict[str, Any], shown: dict[str, Any], load: bool
) -> int | None:
    if fixed := re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE):
        sizes = (shown.get("model_info") or {}).items()
        trained = [size for key, size in sizes if key.endswith(".context_length")]
        return min([int(fixed[1]), *trained[:1]])
    if not load:
        return None
    # The server's own setting shows only on a loaded model. A request with no prompt loads it.
    _probe(model, f"{root}/api/generate", {"model": tag["name"]}, LOAD_S)
    loaded = _probe(model, f"{root}/api/ps").get("models") or []
    return next((one.get("context_length") for one in loaded if one.get("digest") == tag["digest"]), None)
