"""Table lookups for 64 windows at once, with AVX-512 VBMI byte shuffles.

Numba does not expose this instruction, so the loops are written with llvmlite's IR builder.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

LANES = 64
_STEPS = 8
RUN = _STEPS * LANES  # windows whose sums stay in registers
_PAGE_BITS = 7  # address bits that one shuffle decodes
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_PAIRS = ir.VectorType(ir.IntType(16), LANES // 2)
_INTERLEAVE = ir.VectorType(ir.IntType(32), LANES)(
    [lane // 2 + lane % 2 * LANES // 2 for lane in range(LANES)]
)


def can_shuffle() -> bool:
    """Return whether Numba's target processor has AVX-512 VBMI."""
    return "+avx512vbmi" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@intrinsic
def split_run(_: Any, addresses: Any, offset: Any, steps: Any, split: Any) -> Any:
    """Copy `steps * LANES` of each row of `addresses`, from `offset` on, to rows of `RUN` bytes.

    16-bit addresses give two rows, the low bytes first. A Numba loop has too much start-up
    overhead for runs this short.
    """
    width = addresses.dtype.bitwidth // 8

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (
            _get_array_argument(context, builder, signature, arguments, n) for n in (0, 3)
        )
        rams, pitch = cgutils.unpack_tuple(builder, source.shape)
        ir_type = ir.VectorType(ir.IntType(8 * width), LANES)
        with cgutils.for_range(builder, rams) as ram:
            start = builder.add(builder.mul(ram.index, pitch), arguments[1])
            row = builder.bitcast(builder.gep(source.data, [start]), ir_type.as_pointer())
            pointers = _get_vector_pointers(builder, target, ram.index, width * _STEPS)[::_STEPS]
            with cgutils.for_range(builder, arguments[2]) as step:
                vector = builder.load(builder.gep(row, [step.index]), align=1)
                for byte, pointer in enumerate(pointers):
                    part = builder.lshr(vector, ir_type(8 * byte))
                    part = part if width == 1 else builder.trunc(part, _BYTES)
                    builder.store(part, builder.gep(pointer, [step.index]), align=1)

    return types.none(addresses, types.intp, types.intp, split), generate_code


@intrinsic(prefer_literal=True)
def sum_run(_: Any, tables: Any, rows: Any, split: Any, sums: Any) -> Any:
    """Fill 16-bit `sums` over (RAMs, rows) byte `tables`, at the addresses from `split_run`.

    `rows` is a constant, and a power of two from 256.
    """
    if not isinstance(rows, types.IntegerLiteral):
        return None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        bank, addresses, out = (
            _get_array_argument(context, builder, signature, arguments, n) for n in (0, 2, 3)
        )

        def load_vectors(array: Any, index: Any, count: int) -> list[Any]:
            return [
                builder.load(p, align=1) for p in _get_vector_pointers(builder, array, index, count)
            ]

        # Widening would cost two more shuffles. So adjacent bytes are summed as 16 bits,
        # and the upper byte's separate sum is subtracted at the end.
        totals = [
            [cgutils.alloca_once_value(builder, _PAIRS(0)) for _ in ("pairs", "uppers")]
            for _ in range(_STEPS)
        ]
        with cgutils.for_range(builder, builder.extract_value(bank.shape, 0)) as ram:
            table = load_vectors(bank, ram.index, rows.literal_value // LANES)
            address = load_vectors(
                addresses, ram.index, _STEPS * (1 if rows.literal_value == 256 else 2)
            )
            for step, accumulators in enumerate(totals):
                entries = builder.bitcast(
                    _emit_lookup(builder, table, address[step::_STEPS]), _PAIRS
                )
                for total, term in zip(
                    accumulators, (entries, builder.lshr(entries, _PAIRS(8))), strict=True
                ):
                    builder.store(builder.add(builder.load(total), term), total)
        for step, accumulators in enumerate(totals):
            pairs, uppers = map(builder.load, accumulators)
            lowers = builder.sub(pairs, builder.shl(uppers, _PAIRS(8)))
            interleaved = builder.shuffle_vector(lowers, uppers, _INTERLEAVE)
            start = builder.bitcast(out.data, interleaved.type.as_pointer())
            builder.store(interleaved, builder.gep(start, [cgutils.intp_t(step)]), align=1)

    return types.none(tables, rows, split, sums), generate_code


def _get_array_argument(
    context: Any, builder: Any, signature: Any, arguments: Any, index: int
) -> Any:
    return context.make_array(signature.args[index])(context, builder, arguments[index])


def _get_vector_pointers(builder: Any, array: Any, item: Any, count: int) -> list[Any]:
    """Return pointers to the `count` vectors of element `item` of a byte `array`."""
    start = builder.bitcast(array.data, _BYTES.as_pointer())
    start = builder.gep(start, [builder.mul(item, cgutils.intp_t(count))])
    return [builder.gep(start, [cgutils.intp_t(offset)]) for offset in range(count)]


def _emit_lookup(builder: Any, table: list[Any], address: list[Any]) -> Any:
    """Shuffle each page of `table`, then select among pages by the upper bits of `address`."""
    ir_type = ir.FunctionType(_BYTES, [_BYTES] * 3)
    name = "llvm.x86.avx512.vpermi2var.qi.512"
    shuffle = cgutils.get_or_insert_function(builder.module, ir_type, name)
    pages = zip(table[::2], table[1::2], strict=True)
    entries = [builder.call(shuffle, [first, address[0], second]) for first, second in pages]
    for bit in range(_PAGE_BITS, _PAGE_BITS + len(entries).bit_length() - 1):
        tested = builder.and_(address[bit // 8], _BYTES(1 << bit % 8))
        is_upper = builder.icmp_unsigned("!=", tested, _BYTES(0))
        pairs = zip(entries[1::2], entries[::2], strict=True)
        entries = [builder.select(is_upper, *pair) for pair in pairs]
    return entries[0]
