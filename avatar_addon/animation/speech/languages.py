"""Guess a short text's language: by its script, and among those of one script by common words and letters."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple


class Language(NamedTuple):
    code: str
    """As in ISO 639-1; empty where only the script is known."""
    name: str
    is_latin: bool = False


class _Clues(NamedTuple):
    language: Language
    letters: str = ""
    words: str = ""


ENGLISH = Language("en", "English", is_latin=True)
_LEAST_GREEK_LETTERS = 2
"""One alone is a symbol, such as pi."""


def _latin(code: str, name: str, letters: str, words: str) -> _Clues:
    return _Clues(Language(code, name, is_latin=True), letters, words)


# The first of a script wins a tie. No clue to another language is also an English word or a common name.
_CLUES = {
    "LATIN": (
        _Clues(
            ENGLISH,
            words="i you we he she it the and is are was am of to for from with my your this that have not at be will "
            "what how hello hi hey thanks thank happy birthday good love see please dear welcome bye says said in on",
        ),
        _latin("es", "Spanish", "¿¡", "hola gracias feliz cumpleaños buenos buenas días qué cómo estás muy quiero "
               "hasta luego mañana una pero por que está muchas adiós y"),
        _latin("fr", "French", "œ", "bonjour salut merci joyeux anniversaire je tu vous nous est et les une pas avec "
               "très bientôt ça suis aime beaucoup bonne demain que"),
        _latin("de", "German", "ß", "hallo danke guten ich du wir ist und nicht das ein eine zum alles gute geburtstag "
               "liebe dich dir wie geht für schön tschüss herzlichen"),
        _latin("it", "Italian", "", "grazie buongiorno buon compleanno sono che è molto stai bene auguri tutti questo "
               "domani voglio una"),
        _latin("pt", "Portuguese", "õ", "olá obrigado obrigada você não muito parabéns bom tudo bem uma feliz "
               "aniversário eu até que está"),
        _latin("nl", "Dutch", "", "hoi bedankt gefeliciteerd ik jij het een niet goedemorgen verjaardag hoe gaat je"),
        _latin("pl", "Polish", "ąęśźż", "cześć dziękuję dzień dobry wszystkiego najlepszego nie się jak"),
        _latin("tr", "Turkish", "\u0131ğ", "merhaba teşekkürler nasılsın günaydın doğum çok bir seni iyi"),  # noqa: RUF001
        _latin("sv", "Swedish", "", "hej grattis jag och är inte mycket hur mår på"),
        _latin("vi", "Vietnamese", "ơưđạảấầậắếềệịọốồộớờợủứừự", "xin chào tôi không"),
    ),
    "CYRILLIC": (_Clues(Language("ru", "Russian")), _Clues(Language("uk", "Ukrainian"), "\u0456їєґ")),
    "ARABIC": (
        _Clues(Language("ar", "Arabic"), "ةيك"),
        _Clues(Language("fa", "Persian"), "پچژگکی"),
        _Clues(Language("ur", "Urdu"), "پچژگکیٹڈڑںے\u06c1"),
    ),
    "DEVANAGARI": (_Clues(Language("hi", "Hindi")),),
    "KANA": (_Clues(Language("ja", "Japanese")),),
    "CJK": (_Clues(Language("zh", "Chinese")),),
    "HANGUL": (_Clues(Language("ko", "Korean")),),
    "GREEK": (_Clues(Language("el", "Greek")),),
    "HEBREW": (_Clues(Language("he", "Hebrew")),),
    "THAI": (_Clues(Language("th", "Thai")),),
    "BENGALI": (_Clues(Language("bn", "Bengali")),),
    "TAMIL": (_Clues(Language("ta", "Tamil")),),
    "TELUGU": (_Clues(Language("te", "Telugu")),),
    "MALAYALAM": (_Clues(Language("ml", "Malayalam")),),
    "GEORGIAN": (_Clues(Language("ka", "Georgian")),),
}  # fmt: skip


def language_of(text: str) -> Language:
    """Any other script outweighs Latin: any voice can say an English word, but an English one spells others out."""
    text = unicodedata.normalize("NFKC", text).lower()
    scripts = _other_scripts(text)
    if len(scripts) > 1:
        return Language("", "a mix of scripts")
    script = scripts[0] if scripts else "LATIN"
    if script not in _CLUES:
        return Language("", script.title())
    words = re.findall(r"\w+", text)

    def evidence(clues: _Clues) -> int:
        return sum(word in clues.words.split() for word in words) + len(set(clues.letters) & set(text))

    return max(_CLUES[script], key=evidence).language


def _other_scripts(text: str) -> list[str]:
    """Than Latin, by the first word of their letters' names. Japanese counts as one."""
    letters = (letter for letter in text if unicodedata.category(letter) in {"Ll", "Lu", "Lo"})
    counts = Counter(unicodedata.name(letter, "LATIN").split()[0] for letter in letters)
    scripts = set(counts) - {"LATIN"}
    if counts["GREEK"] < _LEAST_GREEK_LETTERS:
        scripts.discard("GREEK")
    if scripts & {"HIRAGANA", "KATAKANA"}:
        scripts = scripts - {"HIRAGANA", "KATAKANA", "CJK"} | {"KANA"}
    return sorted(scripts)
