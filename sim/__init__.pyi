from .circuit import SIMULATORS as SIMULATORS
from .circuit import CircuitRun as CircuitRun
from .circuit import SimulatedCircuit as SimulatedCircuit
from .circuit import run_circuit as run_circuit
from .circuit import simulate as simulate
from .circuit import verify as verify
