"""Compile LLVM for this processor, and keep the machine code on disk."""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from typing import Any

from observerzoo.files import cache_folder, replacing

_loaded: dict[str, tuple[Callable[..., None], Any]] = {}
_compiling = threading.Lock()


def load(source: str, arguments: list[Any]) -> Callable[..., None]:
    """The function `run` of the source, given its ctypes. Calling it releases the GIL."""
    import llvmlite.binding as llvm

    with _compiling:
        processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        target = llvm.get_process_triple(), processor, llvm.llvm_version_info
        key = hashlib.sha256(repr((source, target)).encode()).hexdigest()[:32]
        if key not in _loaded:
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            machine = llvm.Target.from_triple(target[0]).create_target_machine(*processor, jit=True)
            path = cache_folder("NUMBA_CACHE_DIR") / "kernels" / f"{key}.o"
            if not path.exists():
                module = llvm.parse_assembly(source)
                module.triple, module.data_layout = machine.triple, str(machine.target_data)
                with replacing(path) as scratch:
                    scratch.write_bytes(machine.emit_object(module))
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            engine.add_object_file(llvm.ObjectFileRef.from_data(path.read_bytes()))
            engine.finalize_object()
            address = engine.get_function_address("run")
            _loaded[key] = ctypes.CFUNCTYPE(None, *arguments)(address), engine
        return _loaded[key][0]
