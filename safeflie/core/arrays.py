"""Names for the kinds of array that we pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array; its dtype is named where it is made
