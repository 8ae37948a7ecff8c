"""Names for the types of arrays."""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]
