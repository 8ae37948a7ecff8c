"""Where a model misses the data, in words."""

from observerzoo.data.messages import counted, listed
from observerzoo.reports.curves.points import GROUP, Curves

_MOST_PANELS = 3
_MOST_SUBJECTS = 8


def misses(curves: Curves) -> list[str]:
    """A sentence for the whole, and one for each of the panels that are missed the most."""
    missed, name = curves.points[curves.points["missed"]], curves.model
    if missed.empty:
        return [f"No point of the curves of {name} is further from the data than chance allows."]
    group, everyone = missed[missed["subject"] == GROUP], curves.points["subject"].nunique() - 1
    subjects = list(missed["subject"][missed["subject"] != GROUP].unique())
    size = len(curves.of(None).points)
    places = [f"at {len(group)} of the {size} points of its curves"] * bool(len(group))
    if subjects and (everyone > 1 or not places):
        named = f" ({listed(subjects)})" * (len(subjects) <= _MOST_SUBJECTS)
        places.append(f"in the own curves of {counted(len(subjects), 'subject')}{named}")
    lines = [f"{name} misses the data beyond chance {', and '.join(places)}."]
    shown = group if len(group) else missed
    worst = shown.loc[shown["z"].abs().sort_values(ascending=False).index]
    for point in worst.drop_duplicates("panel").head(_MOST_PANELS).to_dict("records"):
        lines_here = curves.panels[point["curve"], point["panel"]]
        where = [f"subject {point['subject']}"] * (point["subject"] != GROUP)
        where += [point["series"]] * (len(lines_here) > 1)
        where.append(f"{lines_here[0].x_label} = {point['x_name'] or format(point['x'], 'z.3g')}")
        lines.append(
            f"{point['panel']} ({'; '.join(where)}): the {lines_here[0].y_label} is "
            f"{point['observed']:z.3g}, where the model gives {point['low']:z.3g} to "
            f"{point['high']:z.3g}."
        )
    return lines
