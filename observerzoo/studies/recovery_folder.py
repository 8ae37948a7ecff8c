"""A recovery's folder: `recovery.json`, a small file in `studies/` for each fit, and the tables."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from observerzoo.errors import InputError
from observerzoo.files import replacing, unprotect, write_csv
from observerzoo.results.folder import locked
from observerzoo.studies.recovery_results import FORMAT, TABLES, Recovery

_OUTPUTS = (*(f"{name}.csv" for name in TABLES), "recovery.html", "figures/recovery-*.png")
_WRITTEN = (*_OUTPUTS, "recovery.json", "studies/*.json")


class RecoveryFolder:
    """Claims `path` for one recovery, which may later grow to more studies. None keeps nothing."""

    def __init__(self, path: str | Path | None, record: dict[str, Any], overwrite: bool) -> None:
        self.path, self.record = None if path is None else Path(path), record
        if self.path:
            with locked(self.path, *_WRITTEN):
                self._claim(self.path, overwrite)

    def _claim(self, folder: Path, overwrite: bool) -> None:
        manifest = folder / "recovery.json"
        outputs = [path for pattern in _OUTPUTS for path in folder.glob(pattern)]
        saved = _read(manifest) or {}
        same = saved.get("analysis") == self.record["analysis"]
        if same and saved["studies"] == self.record["studies"]:
            return
        grown = same and saved["studies"] < self.record["studies"]
        if not (grown or overwrite) and (outputs or manifest.exists()):
            found = f"{saved['studies']} studies a model" if same else "a different analysis"
            raise InputError(
                f"{folder} holds {found}. Choose another folder, or replace it with --overwrite "
                "(overwrite=True)."
            )
        # Until this run ends, the earlier one's tables and figures would pass for its own.
        for path in outputs:
            path.unlink(missing_ok=True)
        _write(manifest, self.record)

    def read(self, key: str) -> dict[str, Any] | None:
        """A finished fit. One that is damaged is simply made again."""
        return _read(self.path / "studies" / f"{key}.json") if self.path else None

    def write(self, key: str, fit: dict[str, Any]) -> dict[str, Any]:
        if self.path:
            with locked(self.path):
                _write(self.path / "studies" / f"{key}.json", {"format": FORMAT, **fit})
        return fit

    def finish(self, recovery: Recovery) -> None:
        if self.path:
            with locked(self.path):
                self._claim(self.path, overwrite=False)
                for name, table in recovery.tables().items():
                    write_csv(table.round(6), self.path / f"{name}.csv")


def load_recovery(folder: str | Path) -> Recovery:
    """Open a finished recovery, of this release or an earlier one. Nothing is fitted.

    Parameters
    ----------
    folder
        What `recover` was given as `out`.

    Examples
    --------
    >>> oz.load_recovery("recovery").accuracy  # doctest: +SKIP
    """
    record = _read(Path(folder, "recovery.json"))
    paths = [Path(folder, f"{name}.csv") for name in ("scores", "estimates", "ranks")]
    if record is None or not (paths[0].exists() and paths[1].exists()):
        raise InputError(f"{folder} holds no finished recovery. Run `observerzoo recover` again.")
    labels = dict.fromkeys(["true_model", "model", "subject", "parameter"], unprotect)
    tables = [pd.read_csv(p, converters=labels) if p.exists() else pd.DataFrame() for p in paths]
    return Recovery(record, *tables)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT else None


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content) + "\n", encoding="utf-8")
