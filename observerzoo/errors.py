"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the remedy."""


class FitFailure(RuntimeError):
    """Some fits failed. `errors` has their exceptions and `results` the others, both by name."""

    def __init__(self, errors: dict[str, BaseException], results: dict[str, object]) -> None:
        super().__init__("\n".join(f"{name} failed: {error}" for name, error in errors.items()))
        self.errors, self.results = errors, results


class NotSavedError(OSError):
    """A fit was finished, but its folder would not take it. `result` is the fit."""

    def __init__(self, result: object, kept: object, cause: Exception) -> None:
        remedy = (
            f"It is kept as {kept}. The same command, with a folder that can take it, saves it "
            "without fitting again."
            if kept
            else "Nor could it be kept in the cache (OBSERVERZOO_CACHE)."
        )
        super().__init__(f"The fit could not be saved ({str(cause).rstrip('.')}). {remedy}")
        self.result = result
