"""Strict, lossless storage of values as JSON."""

from axil.codec.codec import Codec
from axil.codec.renames import Was
from axil.codec.wire import MAX_BYTES, MAX_DEPTH, Source

__all__ = ["MAX_BYTES", "MAX_DEPTH", "Codec", "Source", "Was"]
