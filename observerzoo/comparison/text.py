"""A comparison in words and small tables, for a terminal or a notebook."""

import textwrap
from collections.abc import Hashable, Iterator, Sequence
from html import escape

import pandas as pd

from observerzoo.comparison.answer import answer
from observerzoo.comparison.frames import Frames
from observerzoo.comparison.scores import Scores, doubtful_evidence
from observerzoo.data.messages import counted, listed, printable

WIDTH = 100
_TITLES = {
    "log_evidence": "log BF",
    "elpd_loo": "ΔLOO",
    "elpd_loso": "ΔLOSO",
    "aic": "ΔAIC",
    "bic": "ΔBIC",
}
_MEANINGS = {
    "log BF": "log Bayes factor in nats, ± its numerical error. Higher is better.",
    "ΔLOO": "how well a new trial of a known subject is predicted, in nats. Higher is better.",
    "stack": "the model's weight in the mixture that predicts such trials best.",
    "ΔLOSO": "how well a new subject is predicted, in nats. Higher is better.",
    "ΔAIC": "from each subject's maximum likelihood, as is ΔBIC. Lower is better.",
}


def notes(scores: Sequence[Scores], pareto_k: pd.DataFrame) -> Iterator[str]:
    failing: dict[str, list[str]] = {}
    for one in scores:
        if one.problems:
            failing.setdefault(" ".join(one.problems), []).append(one.name)
    for problems, names in failing.items():
        yield (
            f"Not to be trusted, so given no Bayes factor and compared only by AIC and BIC: "
            f"{', '.join(names)}. {problems}"
        )
    if doubts := doubtful_evidence(scores):
        which = "; ".join(
            f"{subject} under {', '.join(names)}" for subject, names in doubts.items()
        )
        yield (
            f"Subjects whose own evidence cannot be trusted: {which}. They are left out of group "
            "selection, and of every comparison by that evidence. Fit again with another seed."
        )
    doubtful = (pareto_k["bad"] + pareto_k["very_bad"]).set_axis(pareto_k["model"])
    if doubtful.any():
        counts = ", ".join(f"{count:,} in {model}" for model, count in doubtful.items() if count)
        yield (
            f"Trials of the {len(scores[0].trials):,} whose LOO value is in doubt "
            f"(Pareto k above {pareto_k['limit'].min():.2f}, or none and uneven weights): {counts}."
        )
    for one in scores:
        if "elpd_loso" in one.subjects and "elpd_loso" not in one.totals:
            who = ", ".join(one.subjects.index[one.subjects["elpd_loso"].isna()])
            yield (
                f"{one.name} has no leave-one-subject-out total, as these subjects' refits did not "
                f"converge: {who}. Fit it with another seed."
            )
    alike: dict[Hashable, dict[str, None]] = {}
    for one in scores:
        alike.setdefault((one.rule, one.layout.structure, one.own_model), {})[one.name] = None
    for twins in alike.values():
        if len(twins) > 1:
            yield (
                f"In this design {', '.join(twins)} are the same model, and split between them the "
                "weight that one would get."
            )


def tabulated(comparison: Frames) -> Iterator[str | pd.DataFrame]:
    """Paragraphs and tables of text; an empty paragraph is a gap."""
    first = comparison.subjects.drop_duplicates("subject")
    order = {"log_evidence": ", best first by evidence", "bic": ", best first by BIC", None: ""}
    yield (
        f"{counted(len(comparison.ranking), 'model')}{order[comparison.ranked_by]}; "
        f"{counted(len(first), 'subject')}, {counted(int(first['n_trials'].sum()), 'trial')}."
    )
    yield from provenance(comparison.ranking)
    if len(comparison.ranking) == 1:
        yield _totals(comparison.ranking.iloc[0])
    else:
        yield from _differences(comparison, len(first))
    if len(comparison.sensitivity):
        yield from ("", "Prior sensitivity, with the width of every group-level prior multiplied:")
        yield _sensitivity(comparison.sensitivity)


def _differences(comparison: Frames, subjects: int) -> Iterator[str | pd.DataFrame]:
    table = _ranking(comparison.ranking)
    yield from ("", table, "")
    yield _totals(comparison.ranking.iloc[0])
    if set(table) & set(_MEANINGS):
        yield "Each column is the total over subjects, less that of the column's best model."
    yield from (f"{title}: {text}" for title, text in _MEANINGS.items() if title in table)
    if subjects > 1 and {"ΔLOO", "ΔLOSO"} & set(table):
        yield "Predictions are ± a standard error across subjects (or across trials, if larger)."
    elif "ΔLOO" in table:
        yield "Standard errors are across trials: one subject tells nothing of other people."
    if len(comparison.factors):
        yield from ("", "By factor, with equal prior mass on each level:")
        yield _factors(comparison)
        if not comparison.factors["balanced"].all():
            yield "* The levels' models differ in other factors too, which confounds this one."


def provenance(ranking: pd.DataFrame) -> Iterator[str]:
    """Which models of the zoo are as their papers have them."""
    for flag, words in ((True, "as published"), (False, "not as published (see --as-published)")):
        names = list(ranking["model"][ranking["as_published"].eq(flag).fillna(False)])
        if names:
            who = "The models" if len(names) == len(ranking) > 1 else listed(names)
            yield f"{who} {'is' if len(names) == 1 else 'are'} {words}."


def _blocks(comparison: Frames) -> Iterator[str | pd.DataFrame]:
    verdict, *details = answer(comparison)
    yield from (verdict, "", *tabulated(comparison))
    yield from ("", *details) if details else ()
    for note in comparison.notes:
        yield from ("", note)


def _number(value: float, error: float = float("nan"), digits: int = 1) -> str:
    if pd.isna(value):
        return ""
    exact = pd.isna(error) or value == error == 0
    return f"{value:z.{digits}f}" + ("" if exact else f" ± {error:.{2 if error < 0.995 else 1}f}")


def _totals(row: pd.Series) -> str:
    names = {"log_evidence": "log evidence", "elpd_loo": "LOO", "elpd_loso": "LOSO"}
    names |= {"aic": "AIC", "bic": "BIC"}
    known = [f"{text} {_number(row[name])}" for name, text in names.items() if pd.notna(row[name])]
    return f"{row['model']} has {', '.join(known)}."


def _ranking(ranking: pd.DataFrame) -> pd.DataFrame:
    # With few subjects, their differences can agree by luck more closely than their trials allow.
    loo_error = ranking[["elpd_loo_diff_se_subject", "elpd_loo_diff_se_trial"]].max(axis=1)
    columns = {
        "model": ranking["model"],
        "log BF": map(
            _number, ranking["log_bayes_factor"], ranking["log_bayes_factor_se"], strict=True
        ),
        "ΔLOO": map(_number, ranking["elpd_loo_diff"], loo_error, strict=True),
        "stack": (_number(weight, digits=2) for weight in ranking["stacking_weight"]),
        "ΔLOSO": map(
            _number, ranking["elpd_loso_diff"], ranking["elpd_loso_diff_se_subject"], strict=True
        ),
        "ΔAIC": map(_number, ranking["aic_diff"]),
        "ΔBIC": map(_number, ranking["bic_diff"]),
    }
    table = pd.DataFrame({title: list(cells) for title, cells in columns.items()})
    table.loc[~ranking["converged"].fillna(True), "log BF"] = "not trusted"
    return table.loc[:, (table != "").any()]


def _factors(comparison: Frames) -> pd.DataFrame:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    factors = comparison.factors
    for row in factors[factors["criterion"].isin(_TITLES)].to_dict("records"):
        labels = {"factor": row["factor"], "level": row["level"]}
        cells = rows.setdefault((row["factor"], row["level"]), labels)
        cells[_TITLES[row["criterion"]] + " "] = _number(row["difference"]) + "* "[row["balanced"]]
    table = pd.DataFrame(list(rows.values())).fillna("")
    table = table.filter(["factor", "level", *(f"{title} " for title in _TITLES.values())])
    return table.assign(factor=table["factor"].mask(table["factor"].duplicated(), ""))


def _sensitivity(sensitivity: pd.DataFrame) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for row in sensitivity.to_dict("records"):
        leads = row["model"] == row["reference"]
        name, text = ("log_evidence", "log evidence") if leads else ("log_bayes_factor", "log BF")
        cells = rows.setdefault(row["model"], {"model": f"{row['model']}, {text}"})
        cells[f"× {row['width']:g}"] = _number(row[name], row[f"{name}_se"]) or "not trusted"
    return pd.DataFrame(list(rows.values()))


def _lines(table: pd.DataFrame) -> Iterator[str]:
    """Labels to the left and numbers to the right. A label too long to fit gets its own line."""
    cells = [list(table), *table.map(printable).to_numpy().tolist()]
    labels = [title in ("model", "factor", "level") for title in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    while sum(widths) + 2 * (len(widths) - 1) > WIDTH and max(widths[: sum(labels)]) > 6:
        widths[widths.index(max(widths[: sum(labels)]))] -= 1
    for row in cells:
        line = ""
        for cell, width, is_label in zip(row, widths, labels, strict=True):
            if len(cell) > width:
                yield from textwrap.wrap(line + cell, WIDTH)
                line = " " * (len(line) + width + 2)
            else:
                line += (cell.ljust(width) if is_label else cell.rjust(width)) + "  "
        yield line.rstrip()


def as_text(comparison: Frames) -> str:
    return "\n".join(
        textwrap.fill(printable(b), WIDTH, break_on_hyphens=False)
        if isinstance(b, str)
        else "\n".join(_lines(b))
        for b in _blocks(comparison)
    )


def as_html(comparison: Frames, tables_only: bool = False) -> str:
    return "".join(
        f"<p>{escape(block)}</p>" if isinstance(block, str) else block.to_html(index=False)
        for block in (tabulated if tables_only else _blocks)(comparison)
        if len(block)
    )
