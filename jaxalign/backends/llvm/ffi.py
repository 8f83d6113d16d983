"""How XLA calls a routine, through its foreign function interface (xla/ffi/api/c_api.h).

A routine's object file travels inside the XLA program, as an attribute of the call. So a stored program
is complete in itself. All calls go to one handler. It finds the routine by the hash that the attribute
starts with, and calls into Python only to load one that it has not met.
"""

import ctypes
import functools
import hashlib
import logging
import threading
from collections.abc import Sequence

import jax
from jax import Array
from llvmlite import binding as llvm

TARGET = "jaxalign_routine"
_KEY_DIGITS = 16
_SYMBOL = "routine"

# The structures are those of version 0.3 of the interface. XLA refuses a version that it cannot serve.
_HANDLER = """
%Version = type { i64, ptr, i32, i32 }
%Api = type { i64, ptr, %Version, ptr, ptr }           ; ..., XLA_FFI_Error_Create
%List = type { i64, ptr, i64, ptr, ptr }               ; ..., the buffers
%Attributes = type { i64, ptr, i64, ptr, ptr, ptr }    ; ..., their values
%Frame = type { i64, ptr, ptr, ptr, i32, %List, %List, %Attributes }
%Extension = type { i64, i32, ptr, ptr }               ; size, kind, next, and for kind 1 the metadata
%Metadata = type { i64, %Version, i32 }
%Error = type { i64, ptr, ptr, i32 }
%Loaded = type { i128, ptr, ptr }                      ; key, routine, the one loaded before it

@latest = global ptr null
@load = global ptr null
@message = constant [25 x i8] c"cannot load a CPU kernel\\00"

define ptr @handler(ptr %frame) {
start:
  %extension.at = getelementptr %Frame, ptr %frame, i32 0, i32 1
  %extension = load ptr, ptr %extension.at
  %is_plain = icmp eq ptr %extension, null
  br i1 %is_plain, label %find, label %extended
extended:
  %kind.at = getelementptr %Extension, ptr %extension, i32 0, i32 1
  %kind = load i32, ptr %kind.at
  %asks_version = icmp eq i32 %kind, 1
  br i1 %asks_version, label %tell_version, label %find
tell_version:
  %metadata.at = getelementptr %Extension, ptr %extension, i32 0, i32 3
  %metadata = load ptr, ptr %metadata.at
  %version.at = getelementptr %Metadata, ptr %metadata, i32 0, i32 1
  store %Version { i64 24, ptr null, i32 0, i32 3 }, ptr %version.at
  %traits.at = getelementptr %Metadata, ptr %metadata, i32 0, i32 2
  store i32 0, ptr %traits.at
  ret ptr null
find:
  %values.at = getelementptr %Frame, ptr %frame, i32 0, i32 7, i32 5
  %values = load ptr, ptr %values.at
  %span.at = load ptr, ptr %values
  %span = load { ptr, i64 }, ptr %span.at
  %text = extractvalue { ptr, i64 } %span, 0
  %key = load i128, ptr %text, align 1
  %first = load atomic ptr, ptr @latest acquire, align 8
  br label %next
next:
  %entry = phi ptr [ %first, %find ], [ %earlier, %compare ]
  %is_new = icmp eq ptr %entry, null
  br i1 %is_new, label %new, label %compare
compare:
  %fields = load %Loaded, ptr %entry, align 8
  %own_key = extractvalue %Loaded %fields, 0
  %known = extractvalue %Loaded %fields, 1
  %earlier = extractvalue %Loaded %fields, 2
  %is_found = icmp eq i128 %own_key, %key
  br i1 %is_found, label %run, label %next
new:
  %length = extractvalue { ptr, i64 } %span, 1
  %loader = load ptr, ptr @load
  %is_loaded = call i1 %loader(ptr %text, i64 %length)
  br i1 %is_loaded, label %find, label %fail
run:
  %inputs.at = getelementptr %Frame, ptr %frame, i32 0, i32 5, i32 4
  %inputs = load ptr, ptr %inputs.at
  %outputs.at = getelementptr %Frame, ptr %frame, i32 0, i32 6, i32 4
  %outputs = load ptr, ptr %outputs.at
  call void %known(ptr %inputs, ptr %outputs)
  ret ptr null
fail:
  %api.at = getelementptr %Frame, ptr %frame, i32 0, i32 2
  %api = load ptr, ptr %api.at
  %create.at = getelementptr %Api, ptr %api, i32 0, i32 4
  %create = load ptr, ptr %create.at
  %reason = alloca %Error
  store %Error { i64 28, ptr null, ptr @message, i32 13 }, ptr %reason
  %error = call ptr %create(ptr %reason)
  ret ptr %error
}

define void @publish(ptr %entry) {
  %before = load ptr, ptr @latest
  %before.at = getelementptr %Loaded, ptr %entry, i32 0, i32 2
  store ptr %before, ptr %before.at
  store atomic ptr %entry, ptr @latest release, align 8
  ret void
}
"""


class _Loaded(ctypes.Structure):
    _fields_ = ("key", ctypes.c_char * _KEY_DIGITS), ("routine", ctypes.c_void_p), ("before", ctypes.c_void_p)


def host_machine(speed_level: int = 2) -> llvm.TargetMachine:
    """LLVM's description of this CPU."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=speed_level,
        jit=True,
    )


def _engine(text: str) -> llvm.ExecutionEngine:
    module = llvm.parse_assembly(text, llvm.create_context())
    return llvm.create_mcjit_compiler(module, host_machine(speed_level=0))


class _Handler:
    """Holds the handler's and the routines' code, for the life of the process."""

    def __init__(self) -> None:
        self._engine = _engine(_HANDLER)
        self._engine.finalize_object()
        self._routines: dict[bytes, tuple[llvm.ExecutionEngine, _Loaded]] = {}
        self._lock = threading.Lock()
        address_of = self._engine.get_function_address
        self._publish = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Loaded))(address_of("publish"))
        self._callback = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_int64)(self._load)
        loader = ctypes.c_void_p.from_address(self._engine.get_global_value_address("load"))
        loader.value = ctypes.cast(self._callback, ctypes.c_void_p).value
        handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(address_of("handler"))
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler), platform="cpu")

    def _load(self, address: int, length: int) -> bool:
        try:
            text = ctypes.string_at(address, length)
            key = text[:_KEY_DIGITS]
            with self._lock:
                if key not in self._routines:
                    engine = _engine("")
                    object_file = bytes.fromhex(text[_KEY_DIGITS:].decode())
                    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
                    engine.finalize_object()
                    self._routines[key] = engine, _Loaded(key, engine.get_function_address(_SYMBOL))
                    self._publish(self._routines[key][1])
        except BaseException:  # none can pass through XLA, which is given an error of its own
            logging.getLogger("jaxalign").exception("A CPU kernel could not be loaded")
            return False
        return True


_handler = functools.cache(_Handler)
_registering = threading.Lock()


def register() -> None:
    """Makes the handler known to XLA, as it must be before a program that has routines is loaded."""
    with _registering:
        _handler()


def entry_point(function: str, inputs: int, outputs: int) -> str:
    """The text of a function that takes XLA's two lists of buffers, and passes on their addresses."""
    lines, addresses = [], []
    for kind, count in ("in", inputs), ("out", outputs):
        for name, number in ((f"%{kind}{number}", number) for number in range(count)):
            lines += [
                f"{name}.place = getelementptr ptr, ptr %{kind}, i32 {number}",
                f"{name}.buffer = load ptr, ptr {name}.place",
                f"{name}.at = getelementptr {{ i64, ptr, i32, ptr }}, ptr {name}.buffer, i32 0, i32 3",
                f"{name} = load ptr, ptr {name}.at",
            ]
            addresses.append(f"ptr {name}")
    body = "\n".join([*lines, f"call void @{function}({', '.join(addresses)})", "ret void"])
    return f"\ndefine void @{_SYMBOL}(ptr %in, ptr %out) nounwind {{\n{body}\n}}"


def call(
    object_file: bytes, inputs: Sequence[Array], outputs: Sequence[jax.ShapeDtypeStruct]
) -> Sequence[Array]:
    """Calls a routine from a program that is being traced."""
    code = hashlib.sha256(object_file).hexdigest()[:_KEY_DIGITS] + object_file.hex()
    return jax.ffi.ffi_call(TARGET, outputs)(*inputs, code=code)
