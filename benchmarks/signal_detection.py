"""Hierarchical signal detection against bambi's probit model, in effective samples a second.

    python benchmarks/signal_detection.py [FILE]

FILE has the columns subno, sayold and isold; by default it is skagerberg_wright_2008.csv in the
folder OBSERVERZOO_DATA, or else a simulated study of its size. BAMBI_PYTHON names an interpreter
that has bambi and nutpie, if this one does not.

Each side is a new process that imports, reads, builds and samples 4 x 1,000 draws, and is charged
its whole CPU time. Ours starts with no tables, and also computes LOO and evidence. Caches of
compiled code stay as they are, so the second run of this script is the warm one for both.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

REPORT = """
import json, arviz
ess = arviz.ess(posterior, var_names=names)
least = min(float(ess[name].min()) for name in names)
print(json.dumps({"ess": least, "d_prime": float(posterior[names[0]].mean())}))
"""
OURS = """
import sys, observerzoo
posterior = observerzoo.fit(sys.argv[1], "signal_detection", progress=False).trace["posterior"]
names = [f"{name}_{part}" for name in ("d_prime", "criterion") for part in ("mu", "subject_sd")]
"""
BAMBI = """
import sys, bambi, pandas
data = pandas.read_csv(sys.argv[1]).assign(signal=lambda table: table["isold"] - 0.5)
model = bambi.Model("sayold ~ signal + (signal | subno)", data, family="bernoulli", link="probit")
posterior = model.fit(chains=4, random_seed=0, progressbar=False, inference_method="nutpie")
posterior = posterior["posterior"]
names = ["signal", "Intercept", "signal|subno_sigma", "1|subno_sigma"]
"""


def measure(python, code, path, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command, cache = [python, "-c", code + REPORT, str(path)], {"OBSERVERZOO_CACHE": folder}
    done = subprocess.run(command, env=os.environ | cache, stdout=subprocess.PIPE, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(done.stdout.splitlines()[-1]) | {"seconds": seconds}


def data_file(folder):
    real = Path(os.environ.get("OBSERVERZOO_DATA", folder)) / "skagerberg_wright_2008.csv"
    if real.exists():
        return real
    from observerzoo import simulate

    names = {"subject": "subno", "response": "sayold", "target_present": "isold"}
    table = simulate("signal_detection", subjects=31, trials=100).table.rename(columns=names)
    table[list(names.values())].to_csv(path := Path(folder) / "simulated.csv", index=False)
    return path


def run(path=None) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(path or data_file(folder))
        ours = measure(sys.executable, OURS, path, folder)
        theirs = measure(os.environ.get("BAMBI_PYTHON", sys.executable), BAMBI, path, folder)
    each = [1000 * side["seconds"] / side["ess"] for side in (ours, theirs)]
    text = "{seconds:.1f} s of CPU, least group-level bulk ESS {ess:.0f}, d′ {d_prime:.3f}"
    return [
        {
            "job": "hierarchical signal detection, for each 1,000 effective samples",
            "ours_seconds": each[0],
            "peer": "bambi with nutpie",
            "peer_seconds": each[1],
            "ratio": each[1] / each[0],
            "note": f"{path.name}; ours {text.format(**ours)}; bambi {text.format(**theirs)}",
        }
    ]


if __name__ == "__main__":
    print(*run(*sys.argv[1:]), sep="\n")
