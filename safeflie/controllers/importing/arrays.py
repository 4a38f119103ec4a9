"""The arrays in a file of weights, by their dotted names. It needs neither torch nor Flax, and runs nothing."""

import io
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import safetensors.numpy

from safeflie.controllers.importing.pickles import Note, members, numpy_array, read_pickle
from safeflie.controllers.importing.weights import ANY_NETWORK, MAX_BYTES
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

MAX_NESTING, MAX_ENTRIES = 6, 100_000
_TYPES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "BFloat16": "<u2", "Long": "<i8", "Int": "<i4"}
_ITEM_SIZES = {"Bool": 1, "Byte": 1, "Char": 1, "Short": 2, "ComplexFloat": 8, "ComplexDouble": 16}


def read_arrays(path: Path, data: bytes | None = None) -> dict[str, Array]:
    """`data` stands in for the content of a file from `torch.save`."""
    if (kind := path.suffix.lower()) in _READERS:
        try:
            arrays = arrays_in(_READERS[kind](path), str(path))
        except Exception as error:  # a broken file may break any step
            raise InputError(
                f"{path}: not a {kind} file of arrays ({str(error)[:100]}); {ANY_NETWORK}"
            ) from None
        return {name: arrays[name] for name in in_natural_order(arrays)}  # these formats keep no order
    file = io.BytesIO(path.read_bytes() if data is None else data)
    try:
        top, storage = _unzip(path, file) if zipfile.is_zipfile(file) else _before_torch_1_6(file)
        arrays, room = {}, MAX_BYTES // 4
        for name, value in islice(_entries(path, top, "", 0), MAX_ENTRIES):
            if (array := numpy_array(value)) is not None or (
                array := _tensor(value, storage, room)
            ) is not None:
                arrays[name], room = array, room - array.size
        return arrays
    except InputError:
        raise
    except Exception as error:  # a broken file may break any step
        raise InputError(
            f"{path}: not a file from torch.save ({type(error).__name__}: {str(error)[:100]}); {ANY_NETWORK}"
        ) from None


def arrays_in(tree: Mapping[Any, Any], source: str) -> dict[str, Array]:
    """Those in a state dict or in Flax's parameters."""
    entries = islice(_entries(source, dict(tree), "", 0), MAX_ENTRIES)
    return {
        name: np.array(value if isinstance(value, np.ndarray) else value.tolist(), float)
        for name, value in entries
        if hasattr(value, "shape")
    }


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Layer 10 comes after layer 2."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(6), name))


def _read_npz(path: Path) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as archive:
        if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to over the limit of {MAX_BYTES:,} bytes")
        return dict(archive)


def _read_msgpack(path: Path) -> Any:
    """What flax.serialization.to_bytes wrote."""

    def array(code: int, packed: bytes) -> Any:
        if code != 1:
            return None
        shape, kind, numbers = msgpack.unpackb(packed)
        return np.frombuffer(numbers, kind).reshape(shape)

    return msgpack.unpackb(path.read_bytes(), ext_hook=array)


_READERS: dict[str, Callable[[Path], Any]] = {
    ".safetensors": safetensors.numpy.load_file,
    ".npz": _read_npz,
    ".msgpack": _read_msgpack,
}


def _unzip(path: Path, file: io.BytesIO) -> tuple[Any, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise InputError(f"{path}: unpacks to over the limit of {MAX_BYTES:,} bytes")
    folder = archive.namelist()[0].partition("/")[0]
    if f"{folder}/constants.pkl" in archive.namelist():
        raise InputError(f"{path} is TorchScript, which is code and is never run; {ANY_NETWORK}")
    return read_pickle(io.BytesIO(archive.read(f"{folder}/data.pkl"))), lambda key: archive.read(
        f"{folder}/data/{key}"
    )


def _before_torch_1_6(file: io.BytesIO) -> tuple[Any, Callable[[str], bytes]]:
    """Three pickles of preamble, the object, its storages' keys, and then each storage behind its length."""
    kinds, storages = {}, {}

    def note(stored: Any) -> Any:
        if stored[0] == "storage":
            kinds[stored[2]] = _kind(stored)
        return stored[1] if stored[0] == "module" else stored

    file.seek(0)
    *_, top, keys = (read_pickle(file, note) for _ in range(5))
    for key in keys:
        size = _ITEM_SIZES.get(kinds[key]) or np.dtype(_TYPES[kinds[key]]).itemsize
        storages[key] = file.read(size * int.from_bytes(file.read(8), "little"))
    return top, storages.__getitem__


def _kind(stored: Any) -> str:
    return str(stored[1].name).rpartition(".")[2].removesuffix("Storage")


def _entries(path: Path | str, value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    inside = members(value)
    if "_modules" in inside and not name:
        raise InputError(
            f"{path} is a whole pickled module, whose forward pass is code and is never run; {ANY_NETWORK}"
        )
    yield name, value
    if depth < MAX_NESTING and "_modules" not in inside:
        for key, item in enumerate(value[:16]) if isinstance(value, list | tuple) else inside.items():
            yield from _entries(path, item, f"{name}.{key}" if name else str(key), depth + 1)


def _tensor(value: Any, storage: Callable[[str], bytes], room: int) -> Array | None:
    """`room` is the most numbers that it may hold."""
    if isinstance(value, Note) and value.name.startswith("torch._utils._rebuild_parameter"):
        value = value.arguments[0]
    if not (isinstance(value, Note) and value.name.startswith("torch._utils._rebuild_tensor")):
        return None
    stored, offset, shape, strides = value.arguments[:4]
    if (kind := _kind(stored)) not in _TYPES:
        return None
    if math.prod(shape) > room:
        raise ValueError("its tensors are too large")
    size = np.dtype(_TYPES[kind]).itemsize
    # NumPy checks that these strides stay within the buffer.
    view: Any = np.ndarray(
        shape, _TYPES[kind], storage(stored[2]), size * offset, [size * step for step in strides]
    )
    return ((view.astype("<u4") << 16).view("<f4") if kind == "BFloat16" else view).astype(float)
