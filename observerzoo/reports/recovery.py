"""A recovery's page and figures."""

from pathlib import Path

from observerzoo.reports.markup import write_page
from observerzoo.reports.plots import recovery as figures
from observerzoo.reports.style import save
from observerzoo.results.folder import locked
from observerzoo.studies.recovery_results import Recovery


def write_recovery_page(recovery: Recovery, folder: str | Path) -> Path:
    """Write `recovery.html`, and each of its figures as `figures/recovery-*.png`."""
    drawn = {}
    if len(recovery.ranks):
        drawn["ranks"] = figures.rank_ecdfs(recovery)
    if len(recovery.confusion):
        drawn["confusion"] = figures.confusion_matrices(recovery)
        if recovery.is_plan:
            drawn["planning"] = figures.planning(recovery)
    for model in recovery.record["models"]:
        drawn[f"parameters-{model}"] = figures.parameter_recovery(recovery, model)
    folder = Path(folder)
    with locked(folder):
        for name, figure in drawn.items():
            save(figure, folder / "figures" / f"recovery-{name}.png")
        return write_page(folder / "recovery.html", "recovery.html", recovery=recovery, drawn=drawn)
