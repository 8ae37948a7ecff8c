"""The steps from tables of cells to checked trials, which `data.reader` puts together."""
