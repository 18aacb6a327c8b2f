"""Spins while a page that an outer call needs cannot be read, as if it were swapped out."""
import ctypes
import gc
import mmap
import sys

from app import spin

mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
FRAME_DATA_OFFSET = 24  # of f_frame in a frame object, from 3.11


def hide(address):
    page = address & -mmap.PAGESIZE
    mprotect(page, mmap.PAGESIZE, 0)
    spin(0.2)
    mprotect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE)


def frame(depth=600, address=None):
    if depth == 300:
        address = ctypes.c_void_p.from_address(id(sys._getframe()) + FRAME_DATA_OFFSET).value
    return frame(depth - 1, address) if depth else hide(address)


def code():
    def large():
        hide(id(large.__code__))

    # So large that malloc gives it pages of its own.
    nop = bytes([9, 0])
    large.__code__ = large.__code__.replace(co_code=large.__code__.co_code + nop * 20_000_000)
    large()


gc.disable()
globals()[sys.argv[1]]()
