"""Backs buffers and tmpfs files with huge pages.

Page faults are the largest cost of receiving into fresh memory.
"""

import contextlib
import ctypes
import fcntl
import functools
import mmap
import os
import sys

HUGE_PAGE = 2 << 20
_ADVICE: int | None = getattr(mmap, "MADV_HUGEPAGE", None)
# Linux constants that some or all builds of Python lack.
_COLLAPSE, _MAP_FIXED, _GET_SEALS = 25, 0x10, 1034


def allocate(size: int) -> mmap.mmap:
    """Returns anonymous memory, in huge pages where the kernel provides them."""
    memory = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
    if _ADVICE is not None:
        with contextlib.suppress(OSError):  # the kernel may be built without huge pages
            memory.madvise(_ADVICE)
    return memory


def prefer_huge_pages(address: int, size: int) -> None:
    """Asks the kernel to use huge pages for memory that has not been written yet."""
    first, after = _whole_pages(address, address + size)
    if _ADVICE is not None and first < after:
        _libc().madvise(first, after - first, _ADVICE)


def view_of(address: int, size: int) -> memoryview:
    """Returns a writable view of foreign memory, such as a tensor's, and asks for huge pages.

    The memory's owner must keep it alive while the view is in use.
    """
    prefer_huge_pages(address, size)
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


def back_with_huge_pages(descriptor: int, start: int, end: int) -> None:
    """Backs an unwritten range of a tmpfs file with huge pages, which fill four times as fast.

    Linux 6.1 and later do this on request (MADV_COLLAPSE) whatever the mount's options, if huge
    pages are available. The file must be open for reading and writing.
    """
    first, after = _whole_pages(start, end)
    if first >= after or not _is_in_memory(descriptor):
        return
    for page_end in range(after, first, -HUGE_PAGE):
        os.pwrite(descriptor, b"\0", page_end - 1)  # the kernel skips a range that has no page
    size = after - first
    with mmap.mmap(-1, size + HUGE_PAGE, flags=mmap.MAP_PRIVATE) as reserved:
        address, _ = _whole_pages(ctypes.addressof(ctypes.c_char.from_buffer(reserved)), 0)
        flags = mmap.MAP_SHARED | _MAP_FIXED
        if _libc().mmap(address, size, mmap.PROT_READ, flags, descriptor, first) == address:
            _libc().madvise(address, size, _COLLAPSE)


def _is_in_memory(descriptor: int) -> bool:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, _GET_SEALS)  # only in-memory files support seals
            return True
    return False


def _whole_pages(start: int, end: int) -> tuple[int, int]:
    return -(-start // HUGE_PAGE) * HUGE_PAGE, end // HUGE_PAGE * HUGE_PAGE


@functools.cache
def _libc() -> ctypes.CDLL:
    """Returns libc, with `mmap` and `madvise` declared.

    Python's mmap can neither choose an address nor advise on memory that it does not own.
    """
    libc, place, number = ctypes.CDLL(None), (ctypes.c_void_p, ctypes.c_size_t), ctypes.c_int
    libc.madvise.argtypes = (*place, number)
    libc.mmap.argtypes = (*place, number, number, number, ctypes.c_long)
    libc.mmap.restype = ctypes.c_void_p
    return libc
