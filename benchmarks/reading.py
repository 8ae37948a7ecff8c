"""Reading and checking trials of four items, beside the library call that only parses the file.

    python benchmarks/reading.py

Times are CPU seconds, after a small file of each format has been read once.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

import observerzoo as oz

FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "mat": (
        lambda table, path: savemat(path, {n: c.to_numpy() for n, c in table.items()}),
        loadmat,
    ),
    "json": (partial(pd.DataFrame.to_json, orient="records"), pd.read_json),
    "xlsx": (
        lambda table, path: table.to_excel(path, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
}
SIZES = {800: list(FORMATS), 40_000: list(FORMATS), 1_000_000: ["csv", "parquet", "mat"]}


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def run() -> Iterator[dict[str, object]]:
    for size, formats in SIZES.items():
        table = oz.make_design(10, size // 40).table.drop(columns="condition").round(4)
        lapses = np.random.default_rng(0).random(size) < 0.25
        table = table.astype({"subject": int}).assign(response=table["target_present"] ^ lapses)
        for suffix in formats:
            write, parse = FORMATS[suffix]
            with tempfile.TemporaryDirectory() as folder:
                write(table, path := Path(folder, f"trials.{suffix}"))
                if size == min(SIZES):
                    oz.read_trials(path)
                ours, theirs = seconds(oz.read_trials, path), seconds(parse, path)
                yield {
                    "job": f"read {size:,} trials from .{suffix}",
                    "ours_seconds": ours,
                    "peer": "parsing alone",
                    "peer_seconds": theirs,
                    "ratio": theirs / ours,
                    "note": f"{path.stat().st_size / 1e6:.2g} MB",
                }


if __name__ == "__main__":
    print(pd.DataFrame(run()).to_string(index=False, float_format="{:.3g}".format))
