"""Calls a profiler plugin as NCCL 2.27 (version 4) or 2.28 (version 5) does, on the fake GPU."""

import ctypes
import os
import struct
from ctypes import byref, c_char_p, c_int, c_uint64, c_void_p

import gpu

WORK, COLLECTIVE, TRANSFER = 1, 2, 4
API_BATCH, API_COLLECTIVE, API_TRANSFER, LAUNCH = 256, 512, 1024, 2048
_ELEMENT_BYTES = {"Float32": 4, "Bfloat16": 2}


def find_plugin(version):
    """The address of its table, or None."""
    loader = ctypes.CDLL(None)
    loader.dlopen.restype = loader.dlsym.restype = c_void_p
    library = loader.dlopen(os.environ["NCCL_PROFILER_PLUGIN"].encode(), os.RTLD_NOW)
    return loader.dlsym(c_void_p(library), f"ncclProfiler_v{version}".encode()) if library else None


class Group:
    def __init__(self, number, ranks, version=5):
        table = (c_void_p * 6).from_address(find_plugin(version))
        init, self._start, self._stop, _, self._finalize = map(ctypes.CFUNCTYPE(c_int), table[1:])
        self._version, self._context, self._wanted = version, c_void_p(), c_int()
        self._counts = {}
        wanted, name, identity = byref(self._wanted), c_char_p(), c_uint64(number << 32)
        first = (wanted, name, identity) if version == 4 else (identity, wanted, name)
        index = ranks.index(int(os.environ["RANK"]))
        assert init(byref(self._context), *first, 1, len(ranks), index, None) == 0

    def _begin(self, kind, layout="", *fields, parent=None):
        handle = c_void_p()
        if self._wanted.value & kind:
            fields = [gpu.permanent_copy(it) if isinstance(it, str) else it for it in fields]
            # Version 4 leaves the bytes after its type uninitialized.
            first = kind if self._version == 5 else kind | 0xABCDEF00
            event = struct.pack(f"QPi0P{layout}", first, parent or 0, 0, *fields).ljust(128, b"\0")
            assert self._start(self._context, byref(handle), event) == 0
        return handle.value

    def _end(self, handle):
        if handle:
            assert self._stop(c_void_p(handle)) == 0
        return handle

    def _launch(self, kernel, duration_ns, hangs):
        launch = self._begin(LAUNCH, "P", 0)
        if hangs:
            gpu.cupti().fake_hang(True)
        gpu.launch(f"ncclDevKernel_{kernel}", duration_ns)
        self._end(launch)

    def collective(
        self, function, count, dtype="Float32", method=("RING", "SIMPLE"), ns=9000, **how
    ):
        captured = how.get("captured", False)
        batch = self._begin(API_BATCH)
        call = self._begin(
            API_COLLECTIVE, "PNPiP?", function, count, f"nccl{dtype}", 0, 0, captured
        )
        self._end(call)
        self._launch(f"{function}_RING_LL", ns, how.get("hangs"))
        if function in ("AllGather", "Broadcast"):
            count, dtype = count * _ELEMENT_BYTES[dtype], "Int8"
        nth = self._counts.get(function, 0)
        self._counts[function] = nth + (not captured)
        work = self._begin(WORK)
        fields = (nth, function, 0, 0, count, 0, f"nccl{dtype}", 1, 1, *method)
        self._end(self._begin(COLLECTIVE, "QPPPNiPBBPP", *fields, parent=call))
        self._end(work)
        self._end(batch)

    def transfers(self, *parts):
        """Each part is "Send" or "Recv", a number of floats, and the peer's index."""
        batch = self._begin(API_BATCH)
        calls = [
            self._end(self._begin(API_TRANSFER, "PNPP?", function, count, "ncclFloat32", 0, False))
            for function, count, _ in parts
        ]
        self._launch("SendRecv", 9000, False)
        work = self._begin(WORK)
        for call, (function, count, peer) in zip(calls, parts, strict=True):
            fields = (function, 0, "ncclFloat32", count, peer)
            self._end(self._begin(TRANSFER, "PPPNi", *fields, parent=call))
        self._end(work)
        self._end(batch)

    def destroy(self):
        assert self._finalize(self._context) == 0
