"""The files of a part whose table is not one of the report's."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from hunklab.analysis.facts import SHORT_KEY
from hunklab.analysis.report import latex
from hunklab.analysis.report.macros import spell
from hunklab.analysis.report.table import Table
from hunklab.analysis.report.values import Value

Files = dict[str, bytes]


def own_table(name: str, table: Table, numbers: dict[tuple[str, ...], Value], source: str) -> Files:
    table = replace(table, credits=[source])
    return {
        f"tables/{name}.tex": table.latex().encode(),
        f"tables/{name}.csv": table.csv().encode(),
        "numbers.tex": latex.numbers_file(spell(numbers), [source]).encode(),
    }


def source_of(benchmark: str, csv: Path) -> str:
    return f"benchmarks/{benchmark}.py; rows: {sha256(csv.read_bytes()).hexdigest()[:SHORT_KEY]}"
