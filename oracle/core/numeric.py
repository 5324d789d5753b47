"""This module names the array types that the rest of the code passes around."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]
Values = NDArray[np.float64]
