"""Any text as LaTeX that compiles with no package, and about how wide it prints."""

import re
import unicodedata

from lmcli.render.escape import visible

# Unicode spells lambda without its b.
_GREEK = {
    unicodedata.lookup(f"GREEK {'CAPITAL' if name.istitle() else 'SMALL'} LETTER {name.replace('ambda', 'amda')}"): name
    for name in re.findall(
        r"\w+",
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi "
        "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
    )
}
_SIGNS = {"≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx", "±": "pm", "×": "times", "∞": "infty", "√": "surd"}
_SIGNS |= {"→": "rightarrow", "∆": "Delta", "µ": "mu", "ς": "varsigma", "∑": "Sigma", "∂": "partial"}
_COMMANDS = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: rf"$\{name}$" for character, name in (_GREEK | _SIGNS).items()}
    # Greek letters that TeX leaves to their Latin doubles.
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo"))
    | {character: rf"\textsuperscript{{{digit}}}" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {character: rf"\textsubscript{{{digit}}}" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        # After a row's \\, LaTeX would take these for its options.
        "[": "{[}",
        "*": "{*}",
    }
)
# LaTeX's default fonts lack these, as they do the ogonek.
_IN_T1_FONTS = "ÐðÞþĐđŊŋ«»‹›‚„˛"
_OGONEK = "\u0328"

# Prints a character if the document can, and else its code point. Only XeTeX and LuaTeX have \Umathcode.
FALLBACK_NAME = r"\lmclichar"
FALLBACK = (
    rf"\providecommand{{{FALLBACK_NAME}}}[2]{{\ifdefined\Umathcode#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}"
)


def escaped(text: str, longest_word: float = 50) -> str:
    """A word wider than `longest_word` may break anywhere, and best after a sign such as an interaction's colon."""
    words = []
    for word in _printable(text).split(" "):
        parts, is_long = re.findall("--+|.", word), width(word) > longest_word
        breaks = [rf"\penalty{0 if part in ':/_' else 100}{{}}" * is_long for part in parts[:-1]]
        words.append("".join(_escaped(part) + after for part, after in zip(parts, [*breaks, ""])))
    return " ".join(words)


def width(text: str) -> float:
    """In widths of a digit, and rather too much than too little."""
    return sum(map(_width, _printable(text)))


def _printable(text: str) -> str:
    return unicodedata.normalize("NFC", visible(text))


def _escaped(part: str) -> str:
    if part.startswith("--"):
        # Side by side, hyphens would become a dash.
        return r"\mbox{-}" * len(part)
    if part in _COMMANDS or part.isascii():
        return _COMMANDS.get(part, part)
    character = rf"{FALLBACK_NAME}{{{part}}}{{{ord(part):04X}}}"
    if part in _IN_T1_FONTS or _OGONEK in unicodedata.normalize("NFD", part):
        return rf"{{\ifdefined\Umathcode\else\fontencoding{{T1}}\selectfont\fi{character}}}"
    return part if "¡" <= part <= "ÿ" else character


def _width(character: str) -> float:
    if character in " .,:;!'|[]il":
        return 0.7
    if character in "()-fjrst":
        return 0.8
    if character > "ÿ":
        return 2 if character in _COMMANDS else 10
    return 2.1 if character in "MWÆ" else 1.7 if character in "mw%&@#+=<>" else 1.55 if character.isupper() else 1.05
