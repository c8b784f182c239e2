"""The C library's allocator."""

import numpy as np

_LARGEST_KEPT = 30 * 2**20  # The rule below ends at 32 MiB.


def reuse_freed_blocks() -> None:
    """Without this, glibc hands back each large array's memory, and taking it again costs a sixth of the time.

    It keeps freed blocks that are no larger than the largest so far. This one is never touched, so it costs nothing.
    """
    np.empty(_LARGEST_KEPT, np.uint8)
