"""The identity record that a board reports."""

from typing import NamedTuple, Self

from ...golden.design import TABLE_KINDS
from ...golden.settings.hardware import OUTPUTS, Hardware
from ...support.errors import ToolError
from .records import IDENTITY, VERSION, pack_record, unpack_record


class Identity(NamedTuple):
    """`table_kind` is the kind that the core was built for, whatever it holds now."""

    hardware: Hardware
    table_kind: str
    streams: bool
    buffer_bytes: int

    def to_bytes(self) -> bytes:
        hardware = self.hardware
        return pack_record(
            IDENTITY,
            version=VERSION,
            log_buffer=self.buffer_bytes.bit_length() - 1,
            max_width=hardware.beat_features or hardware.max_width,
            max_height=hardware.max_height,
            read_latency=hardware.read_latency,
            log_lanes=hardware.lanes.bit_length() - 1,
            log_fold=hardware.fold.bit_length() - 1,
            learning=hardware.learning,
            constant_tables=hardware.constant_tables,
            streams=self.streams,
            output=OUTPUTS.index(hardware.output),
            table_kind=TABLE_KINDS.index(self.table_kind),
        )

    @classmethod
    def from_bytes(cls, packed: bytes, takes_samples: bool = False) -> Self:
        fields = unpack_record(IDENTITY, packed)
        if fields["version"] != VERSION:
            raise ToolError(
                f"the board uses version {fields['version']} of the link, and this ramscan "
                f"version {VERSION}; build its bitstream again"
            )
        hardware = Hardware(
            max_width=fields["max_width"],
            max_height=fields["max_height"],
            read_latency=fields["read_latency"],
            lanes=1 << fields["log_lanes"],
            fold=1 << fields["log_fold"],
            learning=bool(fields["learning"]),
            output=OUTPUTS[fields["output"]],
            constant_tables=bool(fields["constant_tables"]),
            beat_features=fields["max_width"] if takes_samples else None,
        )
        kind = TABLE_KINDS[fields["table_kind"]]
        return cls(hardware, kind, bool(fields["streams"]), 1 << fields["log_buffer"])
