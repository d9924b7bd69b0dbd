"""As much of libtapeflow, through ctypes, as comparing it with PyTorch needs."""

import ctypes as C
from typing import Any

import torch

MAX_RANK = 6


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Handle(C.Structure):
    """ad_tensor"""

    _fields_ = [("tape", C.c_void_p), *fields(C.c_uint32, "index serial")]


class Shape(C.Structure):
    _fields_ = [("rank", C.c_int), ("dims", C.c_int64 * MAX_RANK)]

    def sizes(self) -> list[int]:
        return list(self.dims[: self.rank])


def shape(*sizes: int) -> Shape:
    return Shape(len(sizes), sizes)


class TapeOptions(C.Structure):
    _fields_ = [
        *fields(C.c_int, "dtype tier threads"),
        *fields(C.c_bool, "bfloat16 trap_nan mixed"),
    ]


class ConvOptions(C.Structure):
    _fields_ = [*fields(C.c_int * 2, "stride padding dilation"), ("groups", C.c_int)]


class AttentionMask(C.Structure):
    _fields_ = [("causal", C.c_bool), ("visible", Handle)]


class Settings(C.Structure):
    _fields_ = [
        *fields(C.c_int, "width depth activation time_features fourier_features"),
        *fields(C.c_double, "fourier_scale dropout"),
        *fields(C.c_int, "patch attention_level skip"),
    ]


class Network(C.Structure):
    _fields_ = [
        ("field", C.c_void_p),
        ("sample", Shape),
        *fields(C.c_int, "conditions classes outputs"),
        ("has_end_time", C.c_bool),
        ("settings", Settings),
        ("user", C.c_void_p),
        *fields(C.c_int, "tokens vocabulary known"),
        ("output_size", C.c_int64),
    ]


class FieldInput(C.Structure):
    _fields_ = [
        *fields(Handle, "t x condition label end_time"),
        *fields(C.c_int, "classes outputs"),
        *fields(C.c_void_p, "settings user"),
        *fields(Handle, "tokens known"),
        ("vocabulary", C.c_int),
        ("output_size", C.c_int64),
    ]


class Entry(C.Structure):
    _fields_ = [("name", C.c_char_p), ("shape", Shape), ("offset", C.c_int64), ("frozen", C.c_bool)]


class Pointer(C.c_void_p):
    """As a result type, this stays a pointer where c_void_p would become an int."""


def to_c(argument: Any) -> Any:
    """An int goes in 64 bits, which suits both int and int64_t on x86-64 and aarch64."""
    if isinstance(argument, torch.Tensor):
        return C.c_void_p(argument.data_ptr())
    if isinstance(argument, int):
        return C.c_int64(argument)
    return C.c_double(argument) if isinstance(argument, float) else argument


class Tape:
    """A tape of one type, and the library's functions."""

    def __init__(self, library: C.CDLL, dtype: torch.dtype):
        self.library, self.dtype, self.code = library, dtype, int(dtype == torch.float64)
        self.error = C.create_string_buffer(512)
        self.pointer = self.create("ad_tape_create", C.byref(TapeOptions(self.code)))

    def call(self, name: str, *arguments: Any, result: Any = Handle) -> Any:
        function = getattr(self.library, name)
        function.restype = result
        return function(*map(to_c, arguments))

    def create(self, name: str, *arguments: Any) -> Any:
        made = self.call(name, *arguments, self.error, result=Pointer)
        if not made:
            raise RuntimeError(self.error.value.decode())
        return made

    def share(self, values: torch.Tensor, gradient: torch.Tensor | None = None) -> Handle:
        """Both tensors must be contiguous, and outlive the handle."""
        return self.call("ad_parameter", self.pointer, shape(*values.shape), values, gradient)

    def read(self, x: Handle) -> torch.Tensor:
        if not self.call("ad_tape_ok", self.pointer, self.error, result=C.c_bool):
            raise RuntimeError(self.error.value.decode())
        values = torch.empty(self.call("ad_shape_of", x, result=Shape).sizes(), dtype=torch.float64)
        self.call("ad_to_doubles", x, values)
        return values

    def backward(self, y: Handle, cotangent: torch.Tensor) -> None:
        """Fills the gradients, and then clears the tape."""
        product = self.call("ad_mul", y, self.share(cotangent))
        self.call("ad_backward", product, result=None)
        self.read(product)
        self.call("ad_tape_reset", self.pointer, result=None)
