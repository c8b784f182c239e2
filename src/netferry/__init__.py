"""Converts stranded vision models, and proves the numbers.

What `__all__` lists, and `netferry.opencv`, is public. Every other module is private and may change in any release.
"""

from typing import TYPE_CHECKING

from netferry.errors import Error

if TYPE_CHECKING:
    from netferry.api import Model, convert, load, verify
    from netferry.results import Comparison, Conversion, Divergence, Mismatch, Port, Verification

__version__ = "0.1.0"
__all__ = [
    "Comparison", "Conversion", "Divergence", "Error", "Mismatch", "Model", "Port", "Verification", "convert", "load",
    "verify",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # On first use, so that `netferry --help` does not wait for NumPy.
        if name not in __all__:
            raise AttributeError(f"module 'netferry' has no attribute {name!r}")
        from netferry import api, results

        return getattr(results, name, None) or getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
