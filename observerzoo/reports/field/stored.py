"""The fits that are stored with each study's trials, in the zoo's names.

Each function turns one row of a study's file of fits into a model's name and its parameters, where
a list has a value for each level of a `by` column or each element of an array.
"""

import numpy as np
import pandas as pd

from observerzoo.models.field.confidence import REFERENCE_NOISE

type Stored = tuple[str | None, dict[str, object]]


def _renamed(row: pd.Series, **names: str) -> dict[str, object]:
    return {ours: row[theirs] for ours, theirs in names.items() if pd.notna(row[theirs])}


def search(row: pd.Series) -> Stored:
    sizes = [2, 3, 4, 6]
    values = _renamed(
        row,
        precision_scale="tau",
        prior_present="prior_present",
        detection_inverse_temperature="alpha_detection",
        localisation_inverse_temperature="alpha_localisation",
    )
    values |= {"set_size": sizes, "mean_precision": [row[f"J_N{size}"] for size in sizes]}
    return "circular_search" + "_noisy" * (row["model"] != "optimal"), values


def change(row: pd.Series) -> Stored:
    precision = {"slot_precision" if row["model"] == "SA" else "mean_precision": "J1"}
    names = {"capacity": "K", "miss_rate": "lapse", "guess_rate": "guess", "prior_change": "prior"}
    values = _renamed(row, **names, **precision)
    if pd.notna(row["alpha"]):
        values["set_size_power"] = -row["alpha"]
    return f"change_{row['model']}", values


def estimation(row: pd.Series) -> Stored:
    values = row.drop(["experiment", "subject", "model", "log_likelihood"]).dropna()
    return f"estimation_{row['model']}", {str(name): x for name, x in values.items()}


def confidence(row: pd.Series) -> Stored:
    values = _renamed(row, lapse="lapse", decision_noise="decision_noise")
    values |= {"noise_level": list(range(1, 7)), "sensory_noise": list(row.filter(like="sigma"))}
    boundaries, slopes = (row.filter(like=x).to_numpy(float) for x in ("boundary", "slope"))
    boundaries = boundaries + np.nan_to_num(slopes) * REFERENCE_NOISE.typical**2
    for number, place in enumerate(np.argsort(boundaries), start=1):
        values[f"boundaries_b{number}"] = boundaries[place]
        if row["model"] == "quadratic":
            values[f"boundary_slopes_b{number}"] = slopes[place]
    return f"confidence_{row['model']}", values


def causal(row: pd.Series) -> Stored:
    """The zoo lacks the models whose noise grows with eccentricity."""
    if row["data"] != "all" or not row["model"].startswith("constant"):
        return None, {}
    values = _renamed(
        row,
        auditory_noise="sigma0_a",
        visual_noise_factor="beta_v",
        auditory_noise_factor="beta_a",
        auditory_gain="rho_a",
        prior_same="p_same",
        location_sd="sigma_s",
        laplace_weight="w",
        laplace_scale="laplace_b",
        motor_noise="sigma_motor",
        lapse="lapse",
    )
    noise = [row["sigma0_v"] * factor for factor in (1, row["alpha_med"], row["alpha_low"])]
    values |= {"visual_noise_level": [1, 2, 3], "visual_noise": noise}
    strategy = next(x for x in ("averaging", "matching", "selection") if x in row["model"].lower())
    return f"causal_{strategy}" + "_laplace" * ("Laplace" in row["model"]), values


def unity(row: pd.Series) -> Stored:
    values = _renamed(row, vestibular_noise="sigma_vest", criterion="criterion", lapse="lapse")
    noise = [row[f"sigma_vis_{level}"] for level in ("low", "med", "high")]
    return "unity_fixed", values | {"visual_noise_level": [1, 2, 3], "visual_noise": noise}
