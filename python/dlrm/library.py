"""dlrm.h for ctypes, which releases the GIL in each call."""

import ctypes
import os
import sys
from collections.abc import Iterable
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int64, c_void_p

from .errors import Error, InputError, Stopped
from .installed import installed

BAD_INPUT, STOPPED = 2, 4
INFO, WARNING, PROGRESS = range(3)
ROLES = ("dense", "sparse", "bag")
Texts = POINTER(c_char_p)


class DlrmProgress(Structure):
    _fields_ = [("step", c_int64), ("steps", c_int64), ("loss", c_double), ("valid", c_char_p)]


OnMessage = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
OnProgress = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(DlrmProgress))


class DlrmOptions(Structure):
    _fields_ = [
        ("context", c_void_p),
        ("message", OnMessage),
        ("progress", OnProgress),
        ("progress_seconds", c_double),
        ("threads", c_int),
    ]


class DlrmData(Structure):
    _fields_ = [
        ("columns", c_void_p),
        ("column_count", c_int),
        ("rows", c_int64),
        ("stream", c_void_p),
        ("paths", Texts),
    ]


DataPointer = POINTER(DlrmData)


class DlrmInput(Structure):
    _fields_ = [("name", c_char_p), ("role", c_int), ("dim", c_int)]


class DlrmOutput(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("task", c_char_p),
        ("kind", c_char_p),
        ("class_count", c_int),
        ("classes", Texts),
    ]


class DlrmModelInfo(Structure):
    _fields_ = [
        ("inputs", POINTER(DlrmInput)),
        ("input_count", c_int),
        ("outputs", POINTER(DlrmOutput)),
        ("output_count", c_int),
    ]


class DlrmModelVersion(Structure):
    _fields_ = [("digest", ctypes.c_char * 17), ("step", c_int64)]


class DlrmScores(Structure):
    _fields_ = [("rows", c_int64), ("columns", c_int), ("values", c_void_p)]


class DlrmRecommendation(Structure):
    _fields_ = [
        ("row", c_int64),
        ("rank", c_int64),
        ("item", ctypes.c_size_t),  # a text's address, as NumPy has no pointers
        ("number", c_int64),
        ("score", c_double),
    ]


class DlrmRecommendations(Structure):
    _fields_ = [("count", c_int64), ("lines", c_void_p), ("numbers", c_int)]


class DlrmEmbeddings(Structure):
    _fields_ = [("rows", c_int64), ("dim", c_int), ("values", c_void_p)]


class DlrmTraining(Structure):
    _fields_ = [
        ("config", c_char_p),
        ("config_text", c_char_p),
        ("overrides", Texts),
        ("output", c_char_p),
        ("train", DataPointer),
        ("valid", DataPointer),
        ("test", DataPointer),
    ]


class DlrmRun(Structure):
    _fields_ = [("directory", c_char_p), ("summary", c_char_p)]


def open_library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(installed("lib", "libdlrm.so"))
    except OSError as error:
        raise Error(f"cannot load libdlrm: {error}; docs/install.md lists what it needs") from None
    options, data, handle = POINTER(DlrmOptions), DataPointer, c_void_p
    signatures: dict[str, list[type | None]] = {  # the result, then the arguments
        "version": [c_char_p],
        "error": [c_char_p],
        "set_python": [c_int, c_char_p],
        "model_load": [c_int, c_char_p, Texts, options, POINTER(handle)],
        "model_close": [None, handle],
        "model_info": [POINTER(DlrmModelInfo), handle],
        "model_version": [c_int, handle, POINTER(DlrmModelVersion)],
        "model_apply": [c_int, handle, c_char_p, options],
        "export": [c_int, c_char_p, c_char_p, options],
        "session_open": [c_int, handle, options, POINTER(handle)],
        "session_close": [None, handle],
        "score": [c_int, handle, data, data, POINTER(DlrmScores)],
        "recommend": [c_int, handle, data, c_int64, POINTER(DlrmRecommendations)],
        "diagnose": [c_int, handle, data, c_char_p, c_int, Texts],
        "embeddings": [c_int, handle, c_char_p, data, POINTER(DlrmEmbeddings)],
        "train": [c_int, POINTER(DlrmTraining), options, POINTER(POINTER(DlrmRun))],
        "run_free": [None, POINTER(DlrmRun)],
        "job_join": [c_int, POINTER(c_int), POINTER(c_int)],
        "job_refuse": [c_int, c_char_p],
        "job_leave": [c_int],
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, f"dlrm_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def check(status: int) -> None:
    """Raises the failure of this thread's latest call."""
    if status:
        kind = {BAD_INPUT: InputError, STOPPED: Stopped}.get(status, Error)
        raise kind(decode(lib.dlrm_error()))


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def encode(text: object, what: str) -> bytes:
    """A path or a name, for C."""
    if not isinstance(text, str | os.PathLike):
        raise InputError(f"{what} must be text or a path, not {type(text).__name__}")
    try:
        encoded = os.fsencode(text)
    except UnicodeEncodeError as error:
        raise InputError(f"{what}: {error}") from None
    if b"\0" in encoded:
        raise InputError(f"{what} has a null character: {text!r}")
    return encoded


def encode_all(texts: Iterable[object], what: str) -> "ctypes.Array[c_char_p]":
    """The same, ended by NULL."""
    encoded = [encode(text, what) for text in texts]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def thread_count(threads: int | None) -> int:
    if threads is None:
        return 0
    if not hasattr(threads, "__index__") or not 0 < threads < 2**31:
        raise InputError(f"threads must be a whole number from 1, not {threads!r}")
    return int(threads)


lib = open_library()
__version__ = decode(lib.dlrm_version())
if sys.executable:
    check(lib.dlrm_set_python(os.fsencode(sys.executable)))
