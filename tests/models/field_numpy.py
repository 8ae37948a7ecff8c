"""The field's observers in plain NumPy, by brute force. Each gives p(response) on one trial."""

import numpy as np
from scipy import special, stats

_KAPPAS = np.geomspace(1e-9, 1e5, 6000)
_PRECISIONS = _KAPPAS * special.i1e(_KAPPAS) / special.i0e(_KAPPAS)


def kappa_of(precision):
    logs = np.log(np.maximum(precision, 1e-300))
    return np.exp(np.interp(logs, np.log(_PRECISIONS), np.log(_KAPPAS)))


def log_bessel(kappa):
    return np.log(special.ive(0, kappa)) + kappa


def items(trial, stem):
    return trial.filter(regex=rf"^{stem}\d").dropna().to_numpy(float)


def either(p, trial):
    return p if trial.response else 1 - p


def search(name, trial, q, rng, draws):
    s = items(trial, "s")
    scale = q["precision_scale"]
    kappa = kappa_of(rng.gamma(q["mean_precision"] / scale, scale, (draws, len(s))))
    local = kappa * np.cos(rng.vonmises(s, kappa)) - log_bessel(kappa)
    if trial.task == "detection":
        odds = np.exp(local).mean(1) * q["prior_present"] / (1 - q["prior_present"])
        if "noisy" in name:
            return either(np.mean(1 / (1 + odds ** -q["detection_inverse_temperature"])), trial)
        return either(np.mean(odds > 1), trial)
    if "noisy" in name:
        shares = special.softmax(q["localisation_inverse_temperature"] * local, axis=1)
        return shares[:, trial.response - 1].mean()
    return np.mean(local.argmax(1) == trial.response - 1)


def change(name, trial, q, rng, draws):
    changes, model = items(trial, "second"), name.removeprefix("change_")
    size, slots = len(changes), np.ones((draws, len(changes)))
    if "capacity" in q:
        whole, part = divmod(q["capacity"], 1)
        count = whole + (rng.random((draws, 1)) < part)
        slots = rng.permuted(count // size + (np.arange(size) < count % size), axis=1)
    stored = slots > 0
    if model == "IP":
        noticed = (stored & (changes != 0)).any(1)
        return either(np.where(noticed, 1 - q["miss_rate"], q["guess_rate"]).mean(), trial)
    if model == "SA":
        precision = slots * q["slot_precision"]
    elif model == "SR":
        precision = q["mean_precision"] / stored.sum(1, keepdims=True)
    else:
        precision = q["mean_precision"] * size ** q["set_size_power"]
    precision = np.broadcast_to(precision, (2, draws, size))
    if model == "VP":
        precision = rng.gamma(precision / q["precision_scale"], q["precision_scale"])
    before, after = kappa_of(precision)
    x, y = rng.vonmises(0, before), rng.vonmises(changes, after)
    together = abs(before * np.exp(1j * x) + after * np.exp(1j * y))
    ratios = np.exp(log_bessel(before) + log_bessel(after) - log_bessel(together))
    odds = ratios.mean(1, where=stored) * q["prior_change"] / (1 - q["prior_change"])
    return either(np.mean(odds > 1), trial)


def estimation(name, trial, q, rng, draws):
    precision = q["mean_precision"] * trial.set_size ** q.get("set_size_power", 0)
    if "VP" in name:
        scale = q["precision_scale"]
        precision = stats.gamma.ppf((np.arange(4000) + 0.5) / 4000, precision / scale, scale=scale)

    def around(item):
        return stats.vonmises.pdf(trial.response - item, kappa_of(precision)).mean()

    stored = min(1, q.get("capacity", np.inf) / trial.set_size)
    swaps = sum(around(item) - around(0) for item in items(trial, "nontarget"))
    return stored * around(0) + q.get("swap_rate", 0) * swaps + (1 - stored) / (2 * np.pi)


def confidence(name, trial, q, rng, draws):
    noise, boundaries = q["sensory_noise"], np.array(q[f"boundaries_{trial.task.lower()}"], float)
    x = trial.s + noise * stats.norm.ppf((np.arange(draws) + 0.5) / draws)
    if "bayes" in name:
        mean, sd = q.get("category_mean", 4), q.get("category_sd", 5)
        spreads = [(0, q.get("narrow_sd", 3)), (0, q.get("wide_sd", 12))]
        one, two = (
            stats.norm.logpdf(x, centre, np.hypot(spread, noise))
            for centre, spread in ([(-mean, sd), (mean, sd)] if trial.task == "A" else spreads)
        )
        variable = two - one + rng.normal(0, q.get("decision_noise", 0), draws)
    else:
        variable = x if trial.task == "A" else abs(x)
        boundaries += np.array(q.get(f"boundary_slopes_{trial.task.lower()}", 0)) * (
            noise**2 - 7**2
        )
    return np.mean(1 + (variable[:, None] > boundaries).sum(1) == trial.response)


def causal(name, trial, q, rng, draws):
    """Every integral is a sum: over locations, and over each measurement."""
    places = np.linspace(-90, 90, 1801)
    prior = (1 - q.get("laplace_weight", 0)) * stats.norm.pdf(places, 0, q["location_sd"])
    prior += q.get("laplace_weight", 0) * stats.laplace.pdf(places, 0, q.get("laplace_scale", 1))
    prior /= prior.sum()
    z = np.linspace(-5, 5, 400)
    chance, both = special.softmax(-(z**2) / 2), trial.task.startswith("B")

    def cue(sense, gain=1):
        sd = q[f"{sense}_noise"] * (q[f"{sense}_noise_factor"] if both else 1)
        x = gain * (trial[f"s_{sense}"] + sd * z)
        return stats.norm.pdf(x[:, None], places, sd)

    def near(estimate):
        return stats.norm.pdf(trial.response, estimate, q["motor_noise"])

    def alone(likelihood):
        return likelihood @ (prior * places) / (likelihood @ prior)

    if not both:
        sense, gain = ("visual", 1) if trial.task == "UV" else ("auditory", q["auditory_gain"])
        return chance @ near(gain * alone(cue(sense)))
    seen, heard = cue("visual"), cue("auditory", q["auditory_gain"])
    one, two = (seen * prior) @ heard.T + 1e-300, np.outer(seen @ prior, heard @ prior)
    same = 1 / (1 + two / one * (1 - q["prior_same"]) / q["prior_same"])
    chosen = same if "matching" in name else same > 0.5
    if trial.task == "BC":
        return either(chance @ chosen @ chance, trial)
    fused = (seen * prior * places) @ heard.T / one
    apart = alone(seen)[:, None] if trial.task == "BV" else alone(heard)
    if "averaging" in name:
        return chance @ near(same * fused + (1 - same) * apart) @ chance
    return chance @ (chosen * near(fused) + (1 - chosen) * near(apart)) @ chance


def unity(name, trial, q, rng, draws):
    seen = rng.normal(trial.s_visual, q["visual_noise"], draws)
    felt = rng.normal(trial.s_vestibular, q["vestibular_noise"], draws)
    return either(np.mean(abs(seen - felt) < q["criterion"]), trial)


FAMILIES = {
    "circular": search,
    "change": change,
    "estimation": estimation,
    "confidence": confidence,
    "causal": causal,
    "unity": unity,
}
