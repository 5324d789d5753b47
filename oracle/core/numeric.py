"""Names for the kinds of array that are passed around."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]
Values = NDArray[np.float64]
