"""The `reproduce` command."""


def reproduce() -> None:
    raise NotImplementedError
