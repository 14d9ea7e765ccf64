"""Checks that each folder uses only those below it in the table of docs/architecture.md.

    tests/layers.py BUILD

A use is an #include, or a call: the public headers would let a low folder call a high one unseen.
It also checks that no files of the library call each other in a circle.
"""

import re
import subprocess
import sys
from pathlib import Path

import graphlib

ROOT = Path(__file__).resolve().parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text()
TOP_DOWN = re.findall(r"^\| `([a-z_/0-9]+)` \|", PAGE.split("## Layers")[1].split("\n## ")[0], re.M)


def layer_of(path):
    return next((layer for layer in TOP_DOWN if path.is_relative_to(layer)), None)


def sources():
    for folder in ("include", "src", "tools", "python/native"):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in (".c", ".h", ".cu"):
                yield path.relative_to(ROOT)


def includes():
    for source in sources():
        for name in re.findall(r'^#include [<"](.+)[>"]', (ROOT / source).read_text(), re.M):
            for folder in (source.parent, "src", "include", "tools"):
                if (header := ROOT / folder / name).is_file():
                    yield source, header.resolve().relative_to(ROOT), f"includes {name}"
                    break


def calls(build):
    definers, needs = {}, []
    for compiled in build.glob("src/CMakeFiles/*/**/*.c.o"):
        source = Path("src", *compiled.relative_to(build).parts[3:]).with_suffix("")
        if not (ROOT / source).exists():
            continue  # left from an older build
        symbols = subprocess.check_output(["nm", "-gP", compiled], text=True)
        for name, kind, *_ in map(str.split, symbols.splitlines()):
            if kind == "U":
                needs.append((source, name))
            else:
                definers[name] = source
    assert "c10d_allreduce" in definers, f"{build} has no objects"
    return [(source, definers[name], f"uses {name}") for source, name in needs if name in definers]


def circles(uses):
    order = graphlib.TopologicalSorter()
    for source, used, _ in uses:
        order.add(source, used)
    try:
        order.prepare()
    except graphlib.CycleError as error:
        yield "a circle of calls: " + " -> ".join(map(str, reversed(error.args[1])))


def main():
    faults = [f"{source} is in no layer" for source in sources() if not layer_of(source)]
    if not faults:
        uses = calls(Path(sys.argv[1]))
        faults += circles(uses)
        for source, used, how in [*includes(), *uses]:
            if TOP_DOWN.index(layer_of(used)) < TOP_DOWN.index(layer_of(source)):
                faults.append(f"{source} {how}, of {layer_of(used)}, which is above it")
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
