"""The words by which this machine and a study's folder give their owner away."""

import getpass
import os
import pwd
import re
import socket
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_HOME = re.compile(r"[/\\](?:home|Users)[/\\]+([\w.-]+)")
_HOST = re.compile(r"https?://(?:[^/@\s]*@)?([\w.-]+)")
_OF_GIT = r"^((user|author|committer)\.(name|email)|remote\..*\.(push)?url)$"
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 12


def own_words(folders: Iterable[Path], settings: str) -> set[str]:
    """`settings` is the text of the studies' manifests, which may have been written on another machine."""
    words = {Path.home().name, *_HOME.findall(settings), *_people()}
    for host in {socket.gethostname(), *_HOST.findall(settings)}:
        first = host.partition(".")[0]
        words |= {host, first} if host.count(".") > 1 and first != "api" and not first.isdigit() else {host}
    words.add(socket.gethostname().partition(".")[0])
    for folder in folders:
        words |= {*_HOME.findall(str(folder)), *_of_git(folder)}
    words |= {text for name, text in os.environ.items() if _SECRET.search(name) and text[_SHORTEST_SECRET:]}
    return {word for word in words if len(word) > 1}


def _people() -> Iterator[str]:
    with suppress(KeyError, OSError):  # a container's user may have no name
        yield getpass.getuser()
        yield from pwd.getpwuid(os.getuid()).pw_gecos.partition(",")[0].split()


def _of_git(folder: Path) -> Iterator[str]:
    """The user's names and addresses, and the owner and name of each remote."""
    with suppress(FileNotFoundError):
        command = ["git", "-C", str(folder), "config", "--get-regexp", _OF_GIT]
        said = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        for key, _, value in (line.partition(" ") for line in said.splitlines()):
            if key.endswith("url"):
                yield from re.split("[/:]+", value.removesuffix(".git").strip("/"))[-2:]
            else:
                yield from value.split("@") if key.endswith("email") else value.split()
