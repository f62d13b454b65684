"""A line that injects and counts the faults of a bad cable or bridge."""

from collections import Counter

import numpy as np

from ramscan.boards.host.line import Line

FAULTS = ("lost", "damaged", "repeated", "noise")


class Faults:
    """Injects a fault into one direction of a line, every `gap` bytes on average."""

    def __init__(self, gap, seed):
        self.gap, self.rng, self.counts = gap, np.random.default_rng(seed), Counter()
        self.clean = self.rng.geometric(1 / gap)
        self.to_lose, self.recent = 0, b""

    def __call__(self, sent):
        arrived = bytearray()
        for byte in sent:
            self.clean -= 1
            if self.to_lose:
                self.to_lose -= 1
            elif self.clean > 0:
                arrived.append(byte)
            else:
                arrived += self._inject_fault(byte, (self.recent + arrived)[-400:])
        self.recent = (self.recent + arrived)[-400:]
        return bytes(arrived)

    def _inject_fault(self, byte, recent):
        rng = self.rng
        fault, length = rng.choice(FAULTS), int(rng.choice([1, 1, 1, 3, 20, 300]))
        self.counts[str(fault)] += 1
        self.clean = rng.geometric(1 / self.gap)
        if fault == "lost":
            self.to_lose = min(length, 40) - 1
            return b""
        if fault == "damaged":
            return bytes([byte ^ rng.integers(1, 256)])
        if fault == "repeated":  # the longest repeats hold whole frames, with good checksums
            again = (bytes(recent) + bytes([byte]))[-length:]
            return bytes([byte]) + again
        return bytes([byte]) + rng.bytes(min(length, 20))


class FaultyLine(Line):
    """`outgoing` and `incoming` turn the bytes sent into the bytes that arrive."""

    def __init__(self, line, outgoing=bytes, incoming=bytes):
        self.line, self.name, self.baud = line, line.name, line.baud
        self.outgoing, self.incoming = outgoing, incoming

    def write(self, sent):
        self.line.write(self.outgoing(sent))

    def read(self):
        return self.incoming(self.line.read())

    def get_time(self):
        return self.line.get_time()

    def close(self):
        self.line.close()


def cut_after(count):
    """Return a direction that delivers `count` more bytes, and then none."""

    def deliver_bytes(sent):
        nonlocal count
        arrived = sent[:count]
        count -= len(arrived)
        return arrived

    return deliver_bytes
