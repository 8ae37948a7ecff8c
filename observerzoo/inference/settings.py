"""How hard a fit works. A result keeps the settings that made it."""

from dataclasses import dataclass

from observerzoo.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The settings of the sampler, and of the loop that refines surrogates.

    Attributes
    ----------
    draws, tune, chains, target_accept
        As in PyMC. None leaves `draws` or `target_accept` to the fit, which starts at 750 and
        0.8, and raises them while the chains have not converged.
    tolerance
        The largest SD, in nats for each subject, of the surrogate's error across the posterior.
    particles
        The size of the population that stands for one subject's posterior.
    points_per_input
        Each round simulates this many of them for each of a cell's inputs, and for one more.
    batches
        A surrogate is fitted to the points of this many rounds.
    rounds
        The loop gives up after this many rounds have failed at the full power of the likelihood.
    refinements
        A hierarchy is sampled again at most this many times, after its check has failed.
    """

    draws: int | None = None
    tune: int = 250
    chains: int = 4
    target_accept: float | None = None
    tolerance: float = 0.25
    particles: int = 320
    points_per_input: int = 32
    batches: int = 10
    rounds: int = 8
    refinements: int = 4

    def __post_init__(self) -> None:
        for name, least in (("draws", 50), ("tune", 50), ("chains", 2)):
            value = getattr(self, name)
            if value is not None and not (value % 1 == 0 and least <= value <= 100_000):
                raise InputError(f"{name} is {value}; give a whole number from {least} to 100,000.")
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise InputError(f"target_accept is {self.target_accept}; give one between 0 and 1.")

    @property
    def of_loop(self) -> tuple[float, ...]:
        """All that a subject's surrogates depend on."""
        sizes = self.particles, self.points_per_input, self.batches, self.rounds
        return self.tolerance, *sizes
