"""Test helpers that inject faults into a daemon's clock, disk, files and network connections."""

import contextlib
import socket
import struct
import threading

ROOMY, LOW, FULL, STALLED = range(4)


class Machine:
    """The clock and the disk of the daemons that are started with its `env`."""

    def __init__(self, rig, name):
        self.path = rig.write(f"{name}.machine", bytes(24))
        self.env = {
            "FAKE_MACHINE": self.path,
            "LD_PRELOAD": rig.build / "tests/libfake_machine.so",
            "ASAN_OPTIONS": rig.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def _set(self, at, value):
        with self.path.open("r+b") as file:
            file.seek(at)
            file.write(struct.pack("q", value))

    def set_clock(self, ahead_s):
        self._set(0, ahead_s)

    def set_disk(self, state):
        self._set(8, state)

    def set_read_error(self, errno):
        """Every read of a file fails with this, unless it is 0."""
        self._set(16, errno)


def damage(path, rng):
    """Changes one byte of a file, unless the file is empty or has gone."""
    with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
        if content := file.read():
            file.seek(at := rng.randrange(len(content)))
            file.write(bytes([content[at] ^ rng.randrange(1, 256)]))


class Link:
    """Passes connections on to an address on loopback. Either direction can be held up."""

    def __init__(self, address):
        self.target = ("127.0.0.1", int(address.rsplit(":", 1)[1]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.ends = []
        self.flowing = {way: threading.Event() for way in ("up", "down")}
        self.stall()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.socket()
                far.connect_ex(self.target)
                self.ends += [near, far]
                for args in ((near, far, "up"), (far, near, "down")):
                    threading.Thread(target=self._pass, args=args, daemon=True).start()

    def _pass(self, source, sink, way):
        with source, contextlib.suppress(OSError):
            while data := source.recv(4096):
                self.flowing[way].wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def stall(self, *ways):
        """These ways, and no other."""
        for way, flowing in self.flowing.items():
            (flowing.clear if way in ways else flowing.set)()

    def cut(self):
        while self.ends:
            with contextlib.suppress(OSError):
                self.ends.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.stall()
        self.cut()
