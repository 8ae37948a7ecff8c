"""The `fit` command."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from observerzoo.cli.options import Cores, Data, Folder, Overwrite, Scheduler, Seed, read
from observerzoo.cli.reading import with_reading_options
from observerzoo.cli.selection import Selection, with_selection_options
from observerzoo.errors import FitFailure

if TYPE_CHECKING:
    from observerzoo.results.fits import Fit, MaximumLikelihood

_MOST_IN_FULL = 3


def _sampler(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="The sampler")


@with_reading_options
@with_selection_options
def fit(
    data: Data,
    out: Folder,
    method: Annotated[
        Literal["nuts", "mle"], typer.Option(help="Hierarchical posterior, or maximum likelihood.")
    ] = "nuts",
    seed: Seed = 0,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    cores: Cores = None,
    draws: Annotated[int | None, _sampler("Draws to keep from each chain.", "N")] = None,
    tune: Annotated[int | None, _sampler("Warm-up steps of each chain.", "N")] = None,
    chains: Annotated[int | None, _sampler("The number of chains.", "N")] = None,
    target_accept: Annotated[
        float | None, _sampler("Raise this towards 1 against divergences.", "P")
    ] = None,
    *,
    selection: Selection,
    reading: dict[str, Any],
) -> None:
    """Fit observers to a trials table. Run again, it does only what is unfinished."""
    chosen = selection.observers()
    trials = read(data, reading, chosen)
    from observerzoo.inference.fitting import fit_all

    options: dict[str, Any] = {"overwrite": overwrite, "scheduler": scheduler, "cores": cores}
    sampler = {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}
    options |= {name: value for name, value in sampler.items() if value is not None}
    try:
        results = fit_all(trials, chosen, method=method, seed=seed, out=out, **options)
    except FitFailure as failure:
        _show(failure.results, method, out)
        raise
    _show(results, method, out)


def _show(results: Mapping[str, Any], method: str, out: Path) -> None:
    if len(results) > _MOST_IN_FULL:
        typer.echo(_overview(results, method))
    elif results:
        typer.echo("\n\n".join(map(repr, results.values())))
    if results:
        typer.echo(f"Saved in {out}. Next: observerzoo compare, or report.", err=True)


def _overview(results: Mapping[str, Any], method: str) -> str:
    """A line for each model, followed by whatever must not be missed about any."""
    import pandas as pd

    row = _posterior_row if method == "nuts" else _maximum_row
    table = pd.DataFrame.from_dict(
        {fit.title: row(fit) for fit in results.values()}, orient="index"
    )
    remarks: dict[str, list[str]] = {}
    for name, result in results.items():
        for remark in (*getattr(result, "problems", ()), *result.record["notes"]):
            remarks.setdefault(remark, []).append(name)
    lines = [f"{', '.join(names)}: {remark}" for remark, names in remarks.items()]
    return "\n".join([table.to_string(), *lines])


def _posterior_row(fit: Fit) -> dict[str, object]:
    found = fit.diagnostics
    return {
        "trusted": "yes" if fit.trusted else "NO",
        "R-hat": f"{found['r_hat']:.3f}",
        "bulk ESS": f"{found['ess_bulk']:.0f}",
        "tail ESS": f"{found['ess_tail']:.0f}",
        "divergences": found["divergences"],
        "surrogate error": f"{found['surrogate_error']:.2f}",
    }


def _maximum_row(fit: MaximumLikelihood) -> dict[str, object]:
    table = fit.table
    return {
        "log-likelihood": f"{table['log_likelihood'].sum():.1f}",
        "error": f"{(table['log_likelihood_se'] ** 2).sum() ** 0.5:.1f}",
        "AIC": f"{table['aic'].sum():.1f}",
        "BIC": f"{table['bic'].sum():.1f}",
        "subjects on a bound": int(table["on_bound"].astype(bool).sum()),
    }
