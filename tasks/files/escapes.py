"""Keeping text as text in spreadsheets, Markdown and LaTeX, and undoing it. Standard library only."""

import contextlib
import html
import json
import re

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT_IN_SPREADSHEETS = re.compile(
    rf"""(?ix) '* (?! (0|[1-9][0-9]{{0,10}}) \Z )  # a short whole number is shown as it was written
    ( [\t\r\n] | \s*[-=+@]  # formulas
    | ( [$.]?[0-9][-+0-9\s.,/:%e]*(\s?[ap]m)? | \([0-9]+\) | true | false  # numbers, dates, times
      | {_MONTH}[-\s]?[0-9]+ | [0-9]+[-\s]?{_MONTH} ) \Z )"""
)

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After a row's end, a bracket or a star would be read as an option of that command.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "'": r"\textquotesingle{}"}
    | {'"': r"\texttt{\char34}", "–": "--", "†": r"\dag{}", "−": "$-$", "≤": r"$\leq$", "∞": r"$\infty$"}
    | {"ρ": r"$\rho$", "‖": r"$\|$", "∘": r"$\circ$"}
)


def spreadsheet_text(text: str) -> str:
    """The text behind an apostrophe, if a spreadsheet would take it for a formula, a date or another number."""
    return f"'{text}" if _NOT_TEXT_IN_SPREADSHEETS.match(text) else text


def from_spreadsheet_text(text: str) -> str:
    return text[1:] if spreadsheet_text(text[1:]) == text else text


def markdown_text(text: str) -> str:
    """Text that is rendered as it stands, in a table cell too."""
    escaped = re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", html.escape(text, quote=False))
    return re.sub(r"[\r\n]+", " ", escaped)


def latex_text(text: str) -> str:
    """Text that is typeset as it stands, in a table cell too."""
    pieces = re.split(r"(?<=[-,])(?=[-,])", " ".join(text.split()))  # pairs that a font would join
    return "{}".join(piece.translate(_LATEX) for piece in pieces)


def from_markdown_text(text: str) -> str:
    """The text of a cell, without the emphasis, code or math marks around it."""
    while match := re.fullmatch(r"(\*\*|__|[*_`$])((?:(?!\1).)+)\1|<(b|i|em|strong|code)>(.+)</\3>", text):
        text = (match[2] or match[4]).strip()
    return re.sub(r"\\([!-/:-@\[-`{-~])|&#?\w+;", lambda escape: escape[1] or html.unescape(escape[0]), text)


def quoted(text: str, unsafe: str = r"(?!)") -> str:
    """A JSON string in place of text that a cell would not keep, or in which the pattern `unsafe` is found."""
    if text.isprintable() and text == text.strip() and text[:1] != '"' and not re.search(unsafe, text):
        return text
    # Bars and square brackets tell the reader the format of a file, even between quotes.
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("|", r"\u007c").replace("[", r"\u005b")


def unquoted(text: str) -> str:
    if text.startswith('"'):
        with contextlib.suppress(ValueError):
            return json.loads(text)
    return text
