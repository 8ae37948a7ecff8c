"""The figures, by subject. `observerzoo.reports.figures` gathers them."""
