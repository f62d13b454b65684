"""Regression: a model whose one response is a number to predict."""

from pydantic import FiniteFloat

from ...support.validation import settings_class


@settings_class
class Regression:
    """The host predicts `offset + scale * response`; neither value is in the fingerprint."""

    offset: FiniteFloat = 0.0
    scale: FiniteFloat = 1.0
