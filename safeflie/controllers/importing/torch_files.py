"""The arrays in a file from `torch.save` or safetensors, by their dotted names. It needs no torch, and runs nothing."""

import io
import math
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from safeflie.controllers.importing.network import MAX_BYTES
from safeflie.controllers.importing.pickles import Note, members, numpy_array, read_pickle
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

MAX_NESTING, MAX_ENTRIES = 6, 100_000
_TYPES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "BFloat16": "<u2", "Long": "<i8", "Int": "<i4"}
_ITEM_SIZES = {"Bool": 1, "Byte": 1, "Char": 1, "Short": 2, "ComplexFloat": 8, "ComplexDouble": 16}
_SAVE_THE_WEIGHTS = "save it with torch.save(module.state_dict(), FILE), or export it to ONNX"


def read_arrays(path: Path, data: bytes | None = None) -> dict[str, Array]:
    """`data` stands in for the file's content."""
    if path.suffix.lower() == ".safetensors":
        try:
            tensors = safetensors.numpy.load_file(path)
        except (safetensors.SafetensorError, TypeError) as error:
            raise InputError(f"{path}: not a safetensors file ({error})") from None
        # The format keeps no order, so layer 10 is put after layer 2 by its number.
        names = sorted(tensors, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(6), name))
        return {name: tensors[name].astype(float) for name in names}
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
            f"{path}: not a file from torch.save ({type(error).__name__}: {str(error)[:100]})"
        ) from None


def _unzip(path: Path, file: io.BytesIO) -> tuple[Any, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise InputError(f"{path}: unpacks to over the limit of {MAX_BYTES:,} bytes")
    folder = archive.namelist()[0].partition("/")[0]
    if f"{folder}/constants.pkl" in archive.namelist():
        raise InputError(f"{path} is TorchScript, which is code and is never run; {_SAVE_THE_WEIGHTS}")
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


def _entries(path: Path, value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    inside = members(value)
    if "_modules" in inside and not name:
        raise InputError(
            f"{path} is a whole pickled module, whose forward pass is code and is never run; {_SAVE_THE_WEIGHTS}"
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
