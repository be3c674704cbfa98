"""Keep passwords and keys out of all that rlaudit writes."""

from rlaudit.core.secrets.text import redact

__all__ = ["redact"]
