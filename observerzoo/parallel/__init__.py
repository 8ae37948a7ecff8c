"""Tasks on threads or on a Dask cluster."""
