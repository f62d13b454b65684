"""Designs as the plain data that model files and fingerprints hold.

Every key is listed here, so renaming an attribute cannot silently change a stored model or a
bitstream's fingerprint. The keys are also the constructors' documented arguments.
"""

import json
import zlib
from typing import Any

Serialized = dict[str, Any]
Design = Any  # `design` imports this module


def serialize_design(design: Design) -> Serialized:
    stored = _get_fields(design, "window tuple_size counter_bits classes seed") | {
        "mapping": [list(members) for members in design.mapping],
        "encoder": design.encoder and [_serialize_plane(plane) for plane in design.encoder.planes],
        "feedback": _get_fields(design.feedback, "mode delay max_steps"),
        "planes": design.planes,
        "pooling": _get_fields(design.pooling, "stride box"),
        "table_kind": design.table_kind,
    }
    # Format 1 lacks these keys. Omitting the unused ones keeps its designs' fingerprints.
    optional = {
        "rams": design.rams,
        "other": design.other,
        "variation": _get_fields(design.variation, "blur noise jpeg turn distance exposure tint"),
        "features": design.features and _serialize_features(design.features),
        "per_class": design.per_class,
        "regression": _get_fields(design.regression, "offset scale"),
    }
    return stored | {key: value for key, value in optional.items() if value}


def serialize_circuit(design: Design) -> Serialized:
    """Return the keys that shape a circuit. The seed and the classes' names do not."""
    stored = serialize_design(design)
    for training_key in "rams", "variation":
        stored.pop(training_key, None)
    if not design.input.is_image:  # the host quantizes
        stored["features"] |= {"lows": None, "scales": None}
        stored["features"].pop("sample_schema", None)
    if design.regression:  # the host scales the response
        stored["regression"] = True
    return stored | {"seed": None, "classes": design.class_count}


def compute_fingerprint(design: Design) -> int:
    stored = serialize_circuit(design) | {"table_kind": None}
    return zlib.crc32(json.dumps(stored, sort_keys=True).encode())


def _get_fields(settings: Any, keys: str) -> Any:
    """Return the attributes of `settings` in the space-separated `keys`, or None for None."""
    return None if settings is None else {key: getattr(settings, key) for key in keys.split()}


def _serialize_plane(plane: Any) -> Serialized:
    stored = _get_fields(plane, "kind level offset size channel quantile once")
    return {key: value for key, value in stored.items() if value is not None}


def _serialize_features(features: Any) -> Serialized:
    stored = _get_fields(features, "steps bits shared shift lows scales")
    if features.gates:
        stored["gates"] = [_get_fields(gate, "inputs threshold") for gate in features.gates]
    if schema := features.sample_schema:
        range_keys = "lows highs magnitudes extreme_magnitudes is_normalised"
        keys = "shape columns is_channels_last medians nullable categories"
        stored["sample_schema"] = _get_fields(schema, keys)
        stored["sample_schema"]["value_range"] = _get_fields(schema.value_range, range_keys)
    return stored
