"""Loading a program on another device of the kind that it was compiled for.

JAX's own cache does this, but its public loader does not. So this uses parts that are private, and the caller
compiles the program if they fail.
"""

import io
from typing import Any

import numpy as np
from jax.experimental import serialize_executable
from jax.extend.backend import get_compile_options
from jax.stages import Compiled


def load_on_twin(serialized: bytes, in_tree: Any, out_tree: Any, jax_device: Any) -> Compiled:
    """Takes the three parts that `serialize_executable.serialize` gave."""

    class Unpickler(serialize_executable._JaxPjrtUnpickler):
        def persistent_load(self, stored: tuple) -> Any:
            if stored[0] == "exec":
                options = get_compile_options(1, 1, device_assignment=np.array([[jax_device.id]]))
                return self.backend.deserialize_executable(stored[1], self.execution_devices, options)
            return jax_device if stored[0] == "device" else super().persistent_load(stored)

    unloaded, arguments, no_kwargs = Unpickler(io.BytesIO(serialized), jax_device.client, [jax_device]).load()
    return Compiled(unloaded.load(), [], in_tree.unflatten(arguments), out_tree, no_kwargs=no_kwargs)
