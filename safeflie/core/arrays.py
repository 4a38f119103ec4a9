"""Names for the kinds of array that we pass around."""

from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array; its dtype is named where it is made


def record_dtype(record: type) -> np.dtype:
    """For a class that names the fields of a record, as a kernel sees one. It is laid out as C would.

    A field is a number, another such class, `Annotated[Array, *shape]` or `Annotated[np.void, dtype]`.
    """
    return np.dtype(
        [(name, _dtype(kind)) for name, kind in get_type_hints(record, include_extras=True).items()],
        align=True,
    )


def _dtype(kind: Any) -> Any:
    if get_origin(kind) is Annotated:
        array, *shape = get_args(kind)
        if array is np.void:
            return shape[0]
        return float if array == Array else get_args(get_args(array)[1])[0], tuple(shape)
    return kind if issubclass(kind, int | float | np.generic) else record_dtype(kind)
