"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the remedy."""


class FitFailure(RuntimeError):
    """Some fits failed. `errors` has their exceptions and `results` the others, both by name."""

    def __init__(self, errors: dict[str, BaseException], results: dict[str, object]) -> None:
        super().__init__("\n".join(f"{name} failed: {error}" for name, error in errors.items()))
        self.errors, self.results = errors, results
