"""The -ing form of a verb."""

from .words import participle

__all__ = ["participle"]
