"""An episode that is logged as a list of turns, each an object with the model's text in it."""

from typing import Any, NamedTuple

from rlaudit.data.cell_values import decode_cell
from rlaudit.data.chat import text_of


class TurnList(NamedTuple):
    name: str  # of the row's field
    keys: tuple[str, ...]  # of a turn's fields that the model wrote

    def _turn_text(self, turn: Any) -> str:
        """Without the texts that were extracted from another, as an action is from a response."""
        if not isinstance(turn, dict):
            return text_of(turn)
        texts = list(dict.fromkeys(text_of(turn.get(key)) for key in self.keys))
        return "\n".join(t for t in texts if t and not any(t in o for o in texts if o != t))

    def joined(self, record: dict[str, Any]) -> dict[str, Any]:
        """The record, with the model's text in place of the list."""
        turns = decode_cell(record.get(self.name))
        if not isinstance(turns, list):
            return record
        return record | {self.name: "\n\n".join(filter(None, map(self._turn_text, turns)))}
