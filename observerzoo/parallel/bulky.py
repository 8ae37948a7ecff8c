"""Objects that are worth sending to a cluster only once."""


class Bulky:
    """A large, unchanging object that many tasks use. It must be hashed by identity."""

    @property
    def nbytes(self) -> int:
        raise NotImplementedError
