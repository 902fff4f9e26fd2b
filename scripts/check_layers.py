#!/usr/bin/env python3
"""Checks the rules of docs/architecture.md on a source tree, by default this one."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

# A part may include only itself and those that it lists. The longest prefix names a file's part.
RUNTIME = ["runtime/base", "runtime/device", "runtime/ranks"]
LIBRARY = ["app", "data", "embedding", "mlp", "optim", *RUNTIME]
USES = {
    "runtime/base": [],
    "runtime/device": RUNTIME[:1],
    "runtime/ranks": RUNTIME[:2],
    "optim": RUNTIME,
    "data": RUNTIME,
    "embedding": ["optim", *RUNTIME],
    "mlp": ["optim", *RUNTIME],
    "app": LIBRARY,
    "app/cli": LIBRARY,
    "app/main.c": ["app/cli"],
}
# Calls, and the only places that may make them.
DOORS = {
    "_?exit|abort|raise|signal|alarm|setrlimit|MPI_Abort": ("app/cli/process/",),
    "sigaction": ("app/cli/process/", "runtime/ranks/launch.c"),  # which only reads one
    "MPI_(Init_thread|Finalize)": ("runtime/ranks/world.c",),
    "world_join": ("runtime/ranks/world.", "app/cli/process/", "app/library/job.c"),
    "MPI_[A-Z][a-z]\\w*": ("runtime/ranks/", "app/cli/process/"),
    "H5[A-Za-z]\\w*": ("data/hdf5/",),
    "malloc|calloc|realloc": ("runtime/base/memory.c",),
}

Sources = dict[str, str]


def read_sources(root: Path) -> Sources:
    """Each file's code, without comments."""
    return {
        str(path.relative_to(root)): re.sub("//.*", "", path.read_text())
        for top in {part.split("/")[0] for part in USES}
        for path in sorted((root / top).rglob("*"))
        if path.suffix in (".c", ".h", ".cu", ".cuh")
    }


def includes(sources: Sources) -> Iterator[tuple[str, str]]:
    for name, code in sources.items():
        yield from ((name, header) for header in re.findall('#include "(.*)"', code))


def part_of(name: str) -> str:
    return max((part for part in USES if f"{name}/".startswith(f"{part}/")), key=len, default="")


def wrong_directions(sources: Sources) -> Iterator[str]:
    for name, header in includes(sources):
        if part_of(header) not in [part_of(name), *USES.get(part_of(name), [])]:
            yield f"{name} may not include {header}"


def circles(sources: Sources, unit_of: Callable[[str], str]) -> Iterator[str]:
    graph: dict[str, set[str]] = defaultdict(set)
    for name, header in includes(sources):
        graph[unit_of(name)] |= {unit_of(header)} - {unit_of(name)}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "these include each other: " + ", ".join(error.args[1][1:])


def misplaced_calls(sources: Sources) -> Iterator[str]:
    for calls, places in DOORS.items():
        for name, code in sources.items():
            found = re.search(rf'(?<![\w.>"])({calls})\(', code)
            if found and not name.startswith(places):
                yield f"{name} calls {found[1]}, which is for {' and '.join(places)}"


def shared_type_names(sources: Sources) -> Iterator[str]:
    files = defaultdict(list)
    for name, code in sources.items():
        for found in re.findall(r"\b(?:struct|enum|union) (?:__\w+\(\S+\) )?(\w+) \{", code):
            files[found].append(name)
    yield from (
        f"the type {found} is defined in {' and '.join(names)}"
        for found, names in files.items()
        if len(names) > 1
    )


def main() -> int:
    sources = read_sources(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
    runtime = {name: code for name, code in sources.items() if name.startswith("runtime/")}
    faults = [
        *wrong_directions(sources),
        *circles(sources, lambda name: str(Path(name).parent)),
        *circles(runtime, lambda name: str(Path(name).with_suffix(""))),
        *misplaced_calls(sources),
        *shared_type_names(sources),
    ]
    print(*faults, sep="\n", end="\n" if faults else "", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
