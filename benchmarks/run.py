"""Time observerzoo beside the usual method and its peers.

uv run --group peers python benchmarks/run.py [PART ...] [--keep FOLDER]
"""

import argparse
from importlib import import_module

import commands

PARTS = {
    "simulator": "simulator.run",
    "von-mises": "own_observer.decisions",
    "own-maximum": "own_maximum.run",
    "fit": "commands.main_job",
    "demo": "commands.demo",
    "features": "commands.features",
    "study": "commands.study",
    "maxima": "commands.maxima",
    "pybads": "peers.maximum_likelihood",
    "pyvbmc": "peers.evidence",
    "surfaces": "performance_surfaces.run",
    "detection": "signal_detection.run",
    "reading": "reading.run",
    "inputs": "inputs.run",
    "errors": "errors.run",
    "biased": "awkward.biased",
    "scaling": "scaling.run",
}
LINE = "| {job} | {ours_seconds:.4g} | {peer} | {peer_seconds:.4g} | {ratio:.4g} | {note} |"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="all of them by default")
    parser.add_argument("--keep", help="a new folder in which to leave the commands' output")
    arguments = parser.parse_args()
    parts, commands.KEEP = arguments.parts or PARTS, arguments.keep
    print("| Job | Ours (s) | Against | Theirs (s) | Ratio | Note |\n|---|---|---|---|---|---|")
    for part in parts:
        module, function = PARTS[part].split(".")
        for row in getattr(import_module(module), function)():
            print(LINE.format(**row), flush=True)
