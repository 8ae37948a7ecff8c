import numpy as np

import observerzoo as oz


@oz.simulator(
    responses=oz.Interval(-90, 90),
    parameters=[oz.Parameter("sigma", (1, 15), 4), oz.Parameter("motor", (1, 10), 3)],
    design=lambda random: {"s": random.normal(0, 10, 2)},
)
def largest_tilt(random, s, sigma, motor):
    """Reproduces the measurement of the item that looks the more tilted."""
    x = random.normal(s, sigma)
    return oz.Normal(x[np.argmax(np.abs(x))], motor)
