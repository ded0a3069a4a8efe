# expect: native-leak at the main process
import ctypes

from common import MENDED, Noise, steps
from torch.utils.data import DataLoader

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
for _ in steps(DataLoader(Noise(), 8), 7):
    block = ctypes.c_void_p(libc.malloc(400_000))
    ctypes.memset(block, 1, 400_000)
    if MENDED:
        libc.free(block)
