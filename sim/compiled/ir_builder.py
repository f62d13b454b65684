"""Builds LLVM IR for straight-line integer code, as short functions over one block of memory."""

from collections.abc import Hashable
from itertools import count
from typing import NamedTuple

from ...support.sizes import ceil_div, ceil_power_of_two

WORD_BYTES = 8
# LLVM's compile time is superlinear in a function's length.
_MAX_FUNCTION_LINES = 200


class Integer(NamedTuple):
    """A constant or an instruction's result. It prints as LLVM's typed operand."""

    name: str
    bits: int

    def __str__(self) -> str:
        return f"i{self.bits} {self.name}"


def create_constant(value: int, bits: int) -> Integer:
    return Integer(str(value), bits)


def get_storage_bytes(bits: int) -> int:
    """Return the storage size of `bits`: a power of two up to a word, or else full words."""
    size = ceil_div(bits, 8)
    return ceil_power_of_two(size) if size <= WORD_BYTES else size + -size % WORD_BYTES


class Arena:
    """A bump allocator of aligned offsets, which records their initial bytes."""

    def __init__(self) -> None:
        self.initial = bytearray()

    def allocate_bytes(self, initial: bytes) -> int:
        self.initial += bytes(-len(self.initial) % min(len(initial) or 1, WORD_BYTES))
        self.initial += initial
        return len(self.initial) - len(initial)

    def allocate_integer(self, bits: int, value: int = 0) -> int:
        return self.allocate_bytes(
            (value % (1 << bits)).to_bytes(get_storage_bytes(bits), "little")
        )


class IrBuilder:
    """Builds `void clock(ptr state)`.

    The state is the arena `fixed`, then two copies of `registers`. Each cycle reads the copy `now`
    and writes all of the copy `next`. Then the two are swapped.
    """

    def __init__(self) -> None:
        self.fixed, self.registers = Arena(), Arena()
        self._functions: list[list[str]] = [[]]
        self._names = count()
        self._cache: dict[Hashable, tuple[list[str], Integer]] = {}
        self._spill_offsets: dict[Hashable, int] = {}

    def emit_instruction(self, bits: int, instruction: str) -> Integer:
        result = Integer(f"%v{next(self._names)}", bits)
        self._functions[-1].append(f"{result.name} = {instruction}")
        return result

    def emit_op(self, operation: str, left: Integer, right: Integer | int) -> Integer:
        other = right if isinstance(right, int) else right.name
        bits = 1 if "icmp" in operation else left.bits
        return self.emit_instruction(bits, f"{operation} {left}, {other}")

    def emit_select(self, condition: Integer, if_true: Integer, if_false: Integer) -> Integer:
        return self.emit_instruction(if_true.bits, f"select {condition}, {if_true}, {if_false}")

    def resize_to(self, value: Integer, bits: int, extension: str = "zext") -> Integer:
        if bits == value.bits:
            return value
        cast = "trunc" if bits < value.bits else extension
        return self.emit_instruction(bits, f"{cast} {value} to i{bits}")

    def get_pointer(self, arena: str, offset: int | str) -> str:
        """Return a pointer to `offset` in `arena`, which is `fixed`, `now` or `next`."""
        instruction = f"getelementptr inbounds i8, ptr %{arena}, i64 {offset}"
        return self.emit_instruction(0, instruction).name

    def emit_load(self, pointer: str, bits: int) -> Integer:
        """Load the value of `bits` that `emit_store` wrote at `pointer`."""
        padded = 8 * get_storage_bytes(bits)
        value = self.emit_instruction(padded, f"load i{padded}, ptr {pointer}, align 1")
        if bits == padded:
            return value
        return self.emit_instruction(bits, f"trunc nuw {value} to i{bits}")

    def emit_store(self, pointer: str, value: Integer) -> None:
        padded = self.resize_to(value, 8 * get_storage_bytes(value.bits))
        self._functions[-1].append(f"store {padded}, ptr {pointer}, align 1")

    def start_if(self, condition: Integer) -> str:
        """Open a conditional block. `cache_value` must not be called until `end_if`."""
        label = f"if{next(self._names)}"
        self._functions[-1] += [f"br {condition}, label %{label}, label %end{label}", f"{label}:"]
        return label

    def end_if(self, label: str) -> None:
        self._functions[-1] += [f"br label %end{label}", f"end{label}:"]

    def cache_value(self, key: Hashable, value: Integer) -> Integer:
        self._cache[key] = self._functions[-1], value
        return value

    def get_cached(self, key: Hashable) -> Integer | None:
        """Return the value cached as `key`, spilling it to memory if an earlier function has it."""
        if key not in self._cache:
            return None
        function, value = self._cache[key]
        if function is self._functions[-1]:
            return value
        if key not in self._spill_offsets:
            self._spill_offsets[key] = self.fixed.allocate_integer(value.bits)
            self._functions.append(function)
            self.emit_store(self.get_pointer("fixed", self._spill_offsets[key]), value)
            self._functions.pop()
        pointer = self.get_pointer("fixed", self._spill_offsets[key])
        return self.cache_value(key, self.emit_load(pointer, value.bits))

    def split_if_long(self) -> None:
        """Start a new function if this one is long. Only `get_cached` reaches earlier values."""
        if len(self._functions[-1]) > _MAX_FUNCTION_LINES:
            self._functions.append([])

    def build_module(self) -> tuple[str, bytes]:
        """Return the module's IR, and the initial state."""
        bank_offset = self.fixed.allocate_integer(64)
        registers = self.registers.initial + bytes(-len(self.registers.initial) % WORD_BYTES)
        areas = "ptr noalias %fixed, ptr noalias %now, ptr noalias %next"
        lines = []
        for index, body in enumerate(self._functions):
            lines += [f"define internal void @part{index}({areas}) noinline nounwind {{"]
            lines += [*body, "ret void", "}"]
        lines += [
            "define void @clock(ptr %fixed) nounwind {",
            f"%bank = getelementptr i8, ptr %fixed, i64 {bank_offset}",
            f"%copies = getelementptr i8, ptr %fixed, i64 {len(self.fixed.initial)}",
            "%one = load i64, ptr %bank",
            f"%other = xor i64 %one, {len(registers)}",
            "store i64 %other, ptr %bank",
            "%now = getelementptr i8, ptr %copies, i64 %one",
            "%next = getelementptr i8, ptr %copies, i64 %other",
            *(f"call void @part{index}({areas})" for index in range(len(self._functions))),
            "ret void",
            "}",
        ]
        return "\n".join(lines), bytes(self.fixed.initial + 2 * registers)
