"""Where hunklab keeps things outside a study's output folder."""

import os
import re
from pathlib import Path

import platformdirs

from hunklab.keys import content_key

PACKAGE = Path(__file__).parent
SIDE_BY_SIDE = "side-by-side"  # a report of several studies goes here, in the first one's folder
PAGE_FILES = "report_files"  # what report.html opens; views/page.js names it too
SUMMARY = f"{PAGE_FILES}/summary.txt"


def cache_dir(*parts: str) -> Path:
    """A folder in the cache, created on demand. Everything in the cache can be built again."""
    root = os.environ.get("HUNKLAB_CACHE") or platformdirs.user_cache_dir("hunklab")
    folder = Path(root, *parts).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def starter_dir() -> Path:
    """The folder that holds notebooks/, params/ and paper/: inside a wheel, or the checkout's root."""
    packaged = PACKAGE / "starter"
    return packaged if packaged.is_dir() else PACKAGE.parent.parent


def file_name(text: str) -> str:
    """A safe file name that no other text gets, even where the disk ignores case."""
    plain = re.sub(r"[^a-z0-9_.-]+", "-", text.lower()).strip(".-")[:60]
    return plain if plain and plain == text else f"{plain}-{content_key(text)[:8]}".lstrip("-")


def study_file(beside: Path, name: str) -> Path:
    """A study's own copy of a starter file, where `beside` is its params/ or outputs/; else hunklab's."""
    own = beside.parent / name
    return own if beside.name in ("params", "outputs") and own.exists() else starter_dir() / name
