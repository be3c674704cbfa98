"""What a rendered prompt says: its question, and the answer format that it demands."""

from rlaudit.grading.answer_formats import demanded_format
from rlaudit.logs.reading.joining import QuestionIndex
from rlaudit.logs.reading.turns import last_turn

__all__ = ["QuestionIndex", "demanded_format", "last_turn"]
