"""Writing a schedule as the files that PsychoPy and jsPsych load."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from observerzoo.data.messages import listing, option
from observerzoo.errors import InputError
from observerzoo.files import replacing, write_csv

SCHEDULE_FILES = "subject_[0-9]*.csv"
RESPONSES = "responses"  # The folder, beside the schedules, in which the server saves.
IMAGE_COLUMNS = ["image_file", "review_image_file", "pixels_per_degree"]


def write_schedule(
    schedule: pd.DataFrame,
    folder: str | Path,
    *,
    images: bool = False,
    pixels_per_degree: float = 40,
    overwrite: bool = False,
    track: Callable[[list[Any]], Iterable[Any]] = iter,
) -> list[Path]:
    """Write each subject's trials as CSV, and as JSON under `jspsych/`. Return the CSV paths.

    A different schedule in `folder` is replaced only with `overwrite`, and a file that has gained
    columns or has been run, never. `track` wraps the trials to be drawn, to show progress.
    """
    folder = Path(folder)
    if images and not 10 <= pixels_per_degree <= 200:
        raise InputError(f"{option('pixels_per_degree', 'X')} must be from 10 to 200.")
    files = {}
    for subject, trials in schedule.groupby("subject", sort=False):
        name = f"subject_{subject:0>3}"
        files[folder / f"{name}.csv"] = (
            _with_images(trials, name, pixels_per_degree) if images else trials
        )
    try:
        # Old schedules go first and new ones come last, so none ever names the wrong images.
        for path in _in_the_way(folder, files, overwrite):
            path.unlink()
            _json_path(path).unlink(missing_ok=True)
        if images:
            _write_images(track(pd.concat(files.values()).to_dict("records")), folder)
        for path, trials in files.items():
            if images or not path.exists():
                with replacing(_json_path(path)) as scratch:
                    trials.to_json(scratch, orient="records")
                write_csv(trials, path)
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error}). Choose another folder.") from error
    return list(files)


def _json_path(path: Path) -> Path:
    return path.parent / "jspsych" / f"{path.stem}.json"


def _with_images(trials: pd.DataFrame, name: str, pixels_per_degree: float) -> pd.DataFrame:
    stem = f"images/{name}/" + trials["trial_number"].astype("str").str.zfill(4)
    marked = (trials["practice"] == 1) & (trials["target_present"] == 1)
    # Every row names a review image, because PsychoPy loads one even when it is shown for 0 ms.
    return trials.assign(
        image_file=stem + ".png",
        review_image_file=stem.where(~marked, stem + "_review") + ".png",
        pixels_per_degree=float(pixels_per_degree),
    )


def _write_images(trials: Iterable[dict[str, Any]], folder: Path) -> None:
    from observerzoo.experiment.displays import draw_display

    for trial in trials:
        for name in {trial["image_file"], trial["review_image_file"]}:
            image = draw_display(trial, trial["pixels_per_degree"], name != trial["image_file"])
            with replacing(folder / name) as scratch:
                image.save(scratch, "PNG")


def _in_the_way(folder: Path, files: dict[Path, pd.DataFrame], overwrite: bool) -> list[Path]:
    """The existing schedules that differ from those wanted, once it is safe to remove them."""
    different = []
    for path in sorted(folder.glob(SCHEDULE_FILES)):
        old = _cells(path.read_text("utf-8", errors="replace"))
        if (
            old is None
            or old.columns[-1] not in ("break_ms", IMAGE_COLUMNS[-1])
            or "response" in old
        ):
            raise InputError(
                f"{path} has been edited and may hold responses, so it is never overwritten. "
                "Move it away, or write to another folder."
            )
        new = _cells(files[path].to_csv(index=False)) if path in files else None
        if new is None or not _same(old, new):
            if (folder / RESPONSES / path.name).exists():
                raise InputError(
                    f"{path} has been run, and has answers in {folder / RESPONSES}, so it is never "
                    "overwritten. Move them away, or write to another folder."
                )
            different.append(path)
    if different and not overwrite:
        raise InputError(
            f"{folder} holds a different schedule ({listing([p.name for p in different], 3)}). "
            f"Write to another folder, or replace it with {option('overwrite', True)}."
        )
    return different


def _cells(text: str) -> pd.DataFrame | None:
    try:
        return pd.read_csv(io.StringIO(text), dtype=str)
    except ValueError:
        return None


def _same(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Asking for images later, or no longer asking, does not make it another schedule."""
    if ("image_file" in old) != ("image_file" in new):
        old, new = (table.drop(columns=IMAGE_COLUMNS, errors="ignore") for table in (old, new))
    return old.equals(new)
