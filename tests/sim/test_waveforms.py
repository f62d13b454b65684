"""The compiled simulator's VCD file, as another library reads it."""

import numpy as np
from vcd.reader import TokenKind, tokenize

from ramscan.golden import AdaptiveWindow, Design
from ramscan.sim import run_circuit


def test_waveforms_contain_output_beats(tmp_path):
    model, rng = AdaptiveWindow(Design((2, 2), 2, 3)), np.random.default_rng(0)
    model.tables = rng.integers(0, 8, model.design.table_shape)
    run = run_circuit(model, rng.random((9, 9)) < 0.5, vcd=tmp_path / "waves.vcd")
    codes, values, labels = {}, {}, []
    with open(tmp_path / "waves.vcd", "rb") as file:
        for token in tokenize(file):
            if token.kind == TokenKind.VAR:
                codes.setdefault(token.data.reference, token.data.id_code)
            elif token.kind == TokenKind.CHANGE_VECTOR:
                values[token.data.id_code] = token.data.value
            elif token.kind == TokenKind.CHANGE_SCALAR and token.data == (codes["aclk"], "0"):
                valid, ready, data = (
                    values[codes[f"m_axis_t{n}"]] for n in ("valid", "ready", "data")
                )
                labels += [data & 255] * (valid & ready)
    assert labels == run.winners.ravel().tolist()
    assert len(set(labels)) > 1
