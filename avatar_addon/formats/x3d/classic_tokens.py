"""The words, numbers and strings of VRML97 and of X3D's classic encoding.

The patterns' quantifiers are possessive, so that no text can make them backtrack.
"""

import re

from ...core.errors import DamagedFileError
from .fields import without_backslashes

_GAP = re.compile(r"(?:[\s,]++|#[^\n]*+)*+")
"""White space, commas and comments."""
_COMMENT = re.compile(r"#[^\n]*")
_HEXADECIMAL = r"0[xX][0-9a-fA-F]++"
_DECIMAL = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_NUMBERS = re.compile(rf"(?:[-+]?+(?:{_HEXADECIMAL}|{_DECIMAL}){_GAP.pattern})++")
_WORD = re.compile(r"""[^\s,#"'\[\]{}.\\0-9+-][^\s,#"'\[\]{}.\\]*+""")
"""An identifier as the standard has it."""
_NAME = re.compile(r"""[^\s,#"'\[\]{}]++""")
"""Exporters also write names that the standard forbids, such as 01_Default and Cube.001."""
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_COMPONENT = re.compile(r"[\w-]+(\s*:\s*\d+)?")
_SHOWN_LETTERS = 20


class Tokens:
    """A position in the text. Each `take` moves past a token, or else raises an error that says what was `expected`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1
        self._lines_counted_to = 0

    @property
    def line(self) -> int:
        """Every node asks for it, so each count goes on from the one before."""
        self._line += self._text.count("\n", self._lines_counted_to, self._position)
        self._lines_counted_to = self._position
        return self._line

    def fault(self, expected: str) -> DamagedFileError:
        seen = "the end"
        if self.peek():
            ahead = self._text[self._position : self._position + _SHOWN_LETTERS]
            seen = f'"{ahead.split()[0]}"'
        return DamagedFileError(f"line {self.line} has {seen} where {expected} should be")

    def peek(self) -> str:
        """The first letter of the next token; empty at the end."""
        gap = _GAP.match(self._text, self._position)
        if gap:
            self._position = gap.end()
        return self._text[self._position : self._position + 1]

    def peek_word(self) -> str:
        """The next token if it is a word; otherwise empty."""
        if not self.peek():
            return ""
        found = _WORD.match(self._text, self._position)
        return found[0] if found else ""

    def accept(self, sign: str) -> bool:
        """Move past one letter, if it comes next."""
        if self.peek() != sign:
            return False
        self._position += 1
        return True

    def accept_word(self, word: str) -> bool:
        """Move past a word, if it comes next."""
        if self.peek_word() != word:
            return False
        self.take_word()
        return True

    def expect(self, sign: str) -> None:
        if not self.accept(sign):
            raise self.fault(f'"{sign}"')

    def take_word(self, expected: str = "a name") -> str:
        return self._take(_WORD, expected)

    def take_name(self, expected: str = "a name") -> str:
        return self._take(_NAME, expected)

    def take_component(self) -> str:
        """The name of a profile, or of a component with its level."""
        return self._take(_COMPONENT, "a name")

    def take_string(self, expected: str) -> str:
        """With its quotes and escapes."""
        return self._take(_STRING, expected)

    def take_numbers(self, expected: str) -> str:
        """All that come in a row, without the comments between them."""
        return _COMMENT.sub("", self._take(_NUMBERS, expected)).strip()

    def _take(self, pattern: re.Pattern[str], expected: str) -> str:
        self.peek()
        found = pattern.match(self._text, self._position)
        if not found:
            raise self.fault(expected)
        self._position = found.end()
        return found[0]


def unquoted(string: str) -> str:
    return without_backslashes(string[1:-1])
