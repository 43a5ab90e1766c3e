"""Bytes in and out: size limits, compression, text encodings and atomic writes."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from gibbsfit._types import FilePath

MAX_BYTES = 1 << 30
_CHUNK, _HEAD = 1 << 18, 1 << 16
_COMPRESSORS: dict[str, tuple[tuple[bytes, ...], ModuleType]] = {
    ".gz": ((b"\x1f\x8b",), gzip),
    ".bz2": (tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), bz2),
    ".xz": ((b"\xfd7zXZ\x00",), lzma),
}
# UTF-32 comes first, because its little-endian mark begins like that of UTF-16.
_MARKED_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
BYTE_ORDER_MARK = "\ufeff"
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before the message of a `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def check_size(n_bytes: int, what: str) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(f"{what} is over the limit of {MAX_BYTES:,} bytes; split it")


def read_bytes(path: FilePath) -> bytes:
    """The content of a file, decompressed if its first bytes say gzip, bzip2 or xz."""
    with open(path, "rb") as file:
        check_size(os.fstat(file.fileno()).st_size, "the file")
        buffer = io.BytesIO()
        while chunk := file.read(_CHUNK):  # a pipe has no size to check in advance
            buffer.write(chunk)
            check_size(buffer.tell(), "the file")
    data = buffer.getvalue()
    for marks, module in _COMPRESSORS.values():
        if data.startswith(marks):
            data = _decompress(data, module)
            break
    if not data:
        raise ValueError("the file is empty")
    return data


def read_head(path: FilePath) -> bytes:
    """Enough of the content to tell its format; nothing of a pipe, which can be read only once."""
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        head = file.read(_HEAD)
    for marks, module in _COMPRESSORS.values():
        if head.startswith(marks):
            # Damage is reported when the whole file is read.
            with suppress(*ARCHIVE_ERRORS), module.open(path) as stream:
                return bytes(stream.read(_HEAD))
    return head


def _decompress(data: bytes, module: ModuleType) -> bytes:
    try:
        # The first pass only counts, so that a small file cannot fill the memory.
        with module.open(io.BytesIO(data)) as stream:
            while stream.read(_CHUNK):
                check_size(stream.tell(), "the decompressed file")
            stream.seek(0)
            return bytes(stream.read())
    except ARCHIVE_ERRORS as error:
        raise ValueError(f"the compressed file is damaged or cut short ({error})") from None


def open_archive(data: bytes) -> zipfile.ZipFile:
    """A zip archive of bounded size: `zipfile` reads no more than the sizes that it declares."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except ARCHIVE_ERRORS as error:
        raise ValueError(f"the archive is damaged or cut short ({error})") from None
    check_size(sum(member.file_size for member in archive.infolist()), "the decompressed file")
    return archive


def decode_text(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, with its byte-order mark if it has one, and the encoding that gives it back."""
    for name in [encoding] if encoding else _likely_encodings(data):
        try:
            text = data.decode(name)
        except LookupError:
            raise ValueError(f"there is no text encoding called {name!r}") from None
        except UnicodeError as error:
            failure = error
            continue
        head = text[:4096]
        if len(_CONTROL.findall(head)) > 1 + 0.02 * len(head):
            raise ValueError("this is not text, nor a binary format that gibbsfit reads")
        return text, name
    raise ValueError(f"the text is cut short or in another encoding ({failure}); set `encoding`")


def _likely_encodings(data: bytes) -> list[str]:
    for name in _MARKED_ENCODINGS:
        if data.startswith(BYTE_ORDER_MARK.encode(name)):
            return [name]
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 > 8 * min(even, odd):
        return ["utf-16-le" if odd > even else "utf-16-be"]
    return ["utf-8", "cp1252", "latin-1"]


def encoding_note(encoding: str) -> list[str]:
    """Single-byte encodings cannot be told apart, so the user hears which one was taken."""
    if codecs.lookup(encoding).name.startswith("utf"):
        return []
    return [f"not UTF-8, read as {encoding}: set `encoding` if letters look wrong"]


def read_lines(path: FilePath) -> list[str]:
    """The lines of a text file, without marks of byte order or of the file's end."""
    text = decode_text(read_bytes(path))[0].replace(BYTE_ORDER_MARK, "").rstrip("\0\x1a\r\n")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def format_suffix(path: FilePath) -> str:
    """The extension that names the format: `.csv` for `a.CSV.gz`."""
    name = Path(os.fspath(path).lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSORS else name).suffix


def write_bytes(path: FilePath, data: bytes) -> None:
    """Write all of `data` or leave the earlier file untouched; compress as the extension says."""
    if compressor := _COMPRESSORS.get(Path(path).suffix.lower()):
        data = compressor[1].compress(data)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".gibbsfit-{secrets.token_hex(6)}.tmp")
    try:
        with open(scratch, "xb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
