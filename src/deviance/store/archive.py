"""The container: a zip of a header, strict JSON and arrays, with checksums and limits."""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from types import SimpleNamespace
from typing import IO, Any

from numpy.lib import format as npy

from deviance.data.columns import Array
from deviance.runtime.errors import DevianceError
from deviance.store.upgrades import UPGRADES

FORMAT = "deviance model"
MAX_BYTES = 16 * 2**30
MAX_JSON_BYTES = 128 * 2**20
_MOST_MEMBERS = 500_000
# We never compress, but another tool may have: by this ratio at most, beyond a size that is harmless anyway.
_MOST_RATIO, _HARMLESS_BYTES = 20, 16 * 2**20
_HEADER, _MODEL = "format.json", "model.json"
_TYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"}


class Refusal(Exception):
    """A file that may be sound, but that this release will not open. The message follows the file's name."""


@cache
def _release() -> str:
    return version("deviance")


def current_version() -> int:
    return len(UPGRADES) + 1


def write_archive(file: IO[bytes], data: Any, arrays: dict[str, Array]) -> None:
    """The same model always gives the same bytes."""
    text = _json(data)
    size = len(text) + sum(array.nbytes + 256 for array in arrays.values())
    if excess := _excess(size, len(text), len(arrays) + 2):
        raise DevianceError(f"The model is too large to save: {excess}. Use fewer trees, columns or levels.")
    checksums = {}
    # Without `seek`, the zip is written straight through, which suits pipes and devices as well as files.
    onward: Any = SimpleNamespace(write=file.write, flush=file.flush)
    with zipfile.ZipFile(onward, "w") as archive:
        for name, content in _members(text, arrays):
            checksums[name] = hashlib.sha256(content).hexdigest()
            archive.writestr(zipfile.ZipInfo(name), content)
        header = {"format": FORMAT, "version": current_version(), "release": _release(), "sha256": checksums}
        archive.writestr(zipfile.ZipInfo(_HEADER), _json(header))


def _json(data: Any) -> bytes:
    text = json.dumps(data, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace")  # which spells a lone surrogate as JSON does


def _members(text: bytes, arrays: dict[str, Array]) -> Iterator[tuple[str, Any]]:
    yield _MODEL, text
    for name, array in arrays.items():
        assert array.dtype.str in _TYPES, array.dtype
        npy.write_array(content := io.BytesIO(), array, (1, 0), allow_pickle=False)
        yield f"{name}.npy", content.getbuffer()


def _excess(size: int, json_size: int, members: int) -> str | None:
    limits = (size, MAX_BYTES, "bytes"), (json_size, MAX_JSON_BYTES, "bytes of JSON"), (members, _MOST_MEMBERS, "parts")
    return next((f"it has {has:,} {unit}, and the limit is {most:,}" for has, most, unit in limits if has > most), None)


def read_archive(file: IO[bytes]) -> tuple[Any, dict[str, Array]]:
    """The data and arrays, upgraded to the current version. Any error but a `Refusal` means damage."""
    if file.read(2) != b"PK":
        raise Refusal("is not a saved model. Pass a file that save() wrote.")
    size = file.seek(0, os.SEEK_END)
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise ValueError("it is cut short, or its list of contents is unreadable") from None
    with archive:
        if not {_HEADER, _MODEL} & set(archive.namelist()):
            raise Refusal("is a zip file, but not a saved model. Pass a file that save() wrote.")
        _check_sizes(archive.infolist(), size)
        header = _header(archive)
        _check_contents(archive, header["sha256"])
        data = _parsed(archive, _MODEL)
        arrays = {name[:-4]: _array(archive, name) for name in header["sha256"] if name != _MODEL}
    for upgrade in UPGRADES[header["version"] - 1 :]:
        data = upgrade(data, arrays)
    return data, arrays


def _check_sizes(members: list[zipfile.ZipInfo], packed: int) -> None:
    """By the sizes that the zip declares, past which nothing is ever read."""
    size = sum(member.file_size for member in members)
    json_size = sum(member.file_size for member in members if member.filename in (_HEADER, _MODEL))
    if excess := _excess(size, json_size, len(members)):
        raise Refusal(f"is too large for a saved model: {excess}. Get a fresh copy of the file.")
    if size > _HARMLESS_BYTES + _MOST_RATIO * packed:
        raise Refusal(
            f"would unpack to {size:,} bytes, and the limit is {_MOST_RATIO} times its own size. "
            "Use the file as save() wrote it."
        )
    # Python unpacks the other methods without regard to the declared size.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is compressed by an unknown method")


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    match header := _parsed(archive, _HEADER):
        case {"format": str(name), "version": int(number)} if name == FORMAT and number > current_version():
            raise Refusal(
                f"was saved by a newer deviance ({header.get('release')!r:.30}), in version {number} of the format. "
                f"This one reads up to version {current_version()}. Upgrade deviance."
            )
        case {"format": str(name), "version": int(number), "sha256": dict()} if name == FORMAT and number > 0:
            return header
    raise ValueError(f"{_HEADER} is not a saved model's")


def _check_contents(archive: zipfile.ZipFile, checksums: dict[str, Any]) -> None:
    if sorted(archive.namelist()) != sorted([*checksums, _HEADER]):
        raise ValueError("parts have been added or removed")
    for name, checksum in checksums.items():
        with archive.open(name) as member:
            if hashlib.file_digest(member, "sha256").hexdigest() != checksum:  # type: ignore[call-overload]
                raise ValueError(f"{name} has changed since it was saved")


def _parsed(archive: zipfile.ZipFile, name: str) -> Any:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    with archive.open(name) as member:
        return json.loads(member.read(archive.getinfo(name).file_size).decode("utf-8"), parse_constant=refuse)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    """NumPy allocates whatever the array's header asks for, so that is checked first."""
    with archive.open(name) as member:
        if not name.endswith(".npy") or npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not an array")
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.str not in _TYPES:
            raise ValueError(f"{name} does not hold plain numbers")
        size = archive.getinfo(name).file_size - member.tell()
        if math.prod(shape) * dtype.itemsize != size or not all(0 <= length <= MAX_BYTES for length in shape):
            raise ValueError(f"{name} is not of the size that it declares")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
