"""Record a NumPy function of one trial, and run it fast. See docs/compiler.md."""

from observerzoo.compiler.errors import FunctionError, SlowFunctionWarning, UndefinedError
from observerzoo.compiler.program import Program, compile_function
from observerzoo.compiler.recording.references import fingerprint
from observerzoo.compiler.recording.tracing import as_array
from observerzoo.compiler.special import concentration, log_i0

__all__ = [
    "FunctionError",
    "Program",
    "SlowFunctionWarning",
    "UndefinedError",
    "as_array",
    "compile_function",
    "concentration",
    "fingerprint",
    "log_i0",
]
