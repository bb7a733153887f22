"""Syntax errors in plain words, with advice for the common ones."""

import re
from collections.abc import Set

from psgrun.common.errors import InputError, did_you_mean
from psgrun.language.syntax import Line, Node

HINTS = ("linearize", "mip", "quadratic", "function")
_LINE_STARTS = (
    *("minimize", "maximize", "calculate", "problem", "objective", "constraint"),
    *("multiconstraint", "point", "value", "box", "box_of_variables", "solver", "labels", "for"),
    *("tune", "score"),
)
_SENSE = r" *(minimize|maximize|calculate)"
_SECTION = r" *(objective|(multi)?constraint|problem|point)\b"
_TUPLES = "list the values one by one, as in: for {#a} = {1}, {2}, {3}"
_HEADER = "a header reads: for {#a; #b} = {0.9; low}, {0.99; high}"

# A pattern for the text just before the error, one for the text from there on, and the advice.
# The first row that fits is used. "^" is the start of the line.
_PARAMETER_ADVICE = (("", "", "write: parameter_a = 0.9; parameter_b = matrix_r"),)
_CYCLE_ADVICE = (
    ("^ *", "end", "no cycle is open here"),
    ("^ *for *", "", "put the names in braces: for {#a} = ..."),
    ("", "", _HEADER),
)
_PASSES_ADVICE = (
    ("", r"\.\.\.", _TUPLES),
    (r"= *[\w.]*", "(?!{)", _TUPLES),
    (r"\} *", "[;{]", "put a comma between tuples"),
    ("", "", _HEADER),
)
_LINE_ADVICE = (
    ("^ *", "#|//", "a comment starts with %; if this is a cycle's name, no cycle here has it"),
    ("", "#", "no cycle here has this name; a comment starts with %"),
    ("", "//", "a comment starts with %"),
    ("^ *max", ":|$| ", "write 'maximize', alone on its line"),
    ("^ *min", ":|$| ", "write 'minimize', alone on its line"),
    (f"^{_SENSE} *", "", "this word stands alone on its line, with no colon"),
    (r"^ *score\b.*", "", "write: Score: maximize, CrossValidation(5, matrix_r), and terms below"),
    ("= *", "[<>]", "write >= or <="),
    ("", "!=", "the comparisons are >=, <= and =="),
    ("", "; *$", "a line does not end with ';'"),
    (
        r"^ *(subject|s) *",
        r"to\b|\.t\.",
        "start each constraint with a line such as: Constraint: <= 1",
    ),
    (r"^ *value *:? *\w*", r"[-+*0-9.]", "give one call here, without a coefficient"),
    (r"^ *value\b.*\) *", r"[-+\w]", "put further functions on lines of their own"),
    (rf"^{_SECTION}.*", r"\w* *\(", "functions go on the lines below this one"),
    (r"^ *problem.*\w", r"[-.]", "a name holds only letters, digits and _"),
    (r"^ *solver\b.*[, ]\w+ *", ",|$", "the solver's name comes first; the rest is key = value"),
    (r"[0-9] *, *", "[0-9]", "write numbers with a decimal point and no separators"),
    ("^[-+ ]*[0-9]+", ",[0-9]", "write numbers with a decimal point and no separators"),
    (r"\bvariable\w* *\([^()]*", r"[^)]", 'put such a name in double quotes: variable("s&p 500")'),
    (r"\brows *\([^()]*[0-9]{4}", "-[0-9]", 'put a date in double quotes: "2021-01-31"'),
    (r"\) *", "[<>=]", "bounds go on the line above, as in: Constraint: <= 1"),
    (r"\) *", "[*/]", "a coefficient goes before its function, as in: 0.5*avg(matrix_a)"),
    (r"[0-9.] *", r"[/^]|[-+*] *[0-9.]", "there is no arithmetic: write the result as one number"),
    (r"[0-9.] *\* *[0-9]*", "[0-9.*]", "there is no arithmetic: write the result as one number"),
    (r"(^|[-+)]) *[0-9.]+ *", r"[a-z]\w* *\(", "put * between a coefficient and its function"),
    (r"(^|[-+)]) *[0-9.]+ *", "$", "there are no constant terms: move it to the bound"),
    (r"[-+] *", "[-+]", "a term has one sign"),
    (r"\w\.?", r"\.?(txt|csv|tsv|xlsx|parquet)\b", "name the object without the file's extension"),
    (r"\([^)]*|[-+*,] *", "$", "a line cannot be continued on the next"),
)
_ADVICE = {
    "parameters": _PARAMETER_ADVICE,
    "definition": (*_LINE_ADVICE, ("", "", "write: matrix_r = returns(matrix_prices)")),
    "statement": _CYCLE_ADVICE,
    "tune": (("", "", "write: Tune: {#a; #b} = {0.9; low}, {0.99; high}"),),
    "passes": _PASSES_ADVICE,
    "line": _LINE_ADVICE,
}
_DESCRIPTIONS = {
    "$END": "the end of the line",
    "COMPARISON": "a bound such as '>= 0'",
    "CYCLE_NAME": "a name",
    "FOR": "a cycle",
    "HINT": "an option such as 'linearize = 1'",
    "LINES": "a problem",
    "NAME": "a name",
    "NUMBER": "a number",
    "PARAMETER": "a name that starts with 'parameter_'",
    "OPEN": "'{'",
    "RAW_LINE": "tuples or a split",
    "RAW_VALUE": "a value",
    "SEPARATOR": "';'",
    "TUPLE": "a tuple in braces",
}
_CONTEXT = 200  # characters on either side that advice may look at


def syntax_error(line: Line, place: int, expected: Set[str], rule: str) -> InputError:
    """The error for a line that stops making sense at `place`.

    `expected` holds what could have stood there: literal text, or a terminal's name in capitals.
    """
    before, after = line.text[:place][-_CONTEXT:], line.text[place:][:_CONTEXT].rstrip()
    advice = _advice(rule, before, after)
    first = re.fullmatch(r" *(\w+) *", before) if rule == "line" and "(" in expected else None
    if first and place <= _CONTEXT and not first[1].isdigit():
        return _unknown_start(line, Node(*first.span(1)), after, advice)

    found = re.match(r"\w+|\.\.\.|.?", after)
    word = found[0] if found else ""
    keywords = [*(text for text in expected if text.islower()), *HINTS * ("HINT" in expected)]
    shown = (repr(word) if word.isprintable() else f"character {word!a}") if word else "end of line"
    return line.error(
        f"unexpected {shown}" + _alternatives(expected),
        Node(place, place + max(len(word), 1)),
        advice or (did_you_mean(word, keywords) if word not in keywords else ""),
    )


def _advice(rule: str, before: str, after: str) -> str:
    for behind, ahead, advice in _ADVICE[rule]:
        if re.match(ahead, after) and re.search(f"(?:{behind})$", before):
            return advice
    return ""


def _unknown_start(line: Line, word: Node, after: str, advice: str) -> InputError:
    """A line starts with a word that is no keyword and is not followed by a bracket."""
    if line[word].startswith("parameter_"):
        return line.error(f"the parameter '{line[word]}' is not defined", word)
    keywords = (*_LINE_STARTS, *HINTS) if after.startswith("=") else _LINE_STARTS
    hint = did_you_mean(line[word], keywords)
    if after.startswith("=") and not hint:
        advice = "a parameter's name starts with 'parameter_', and a matrix's with 'matrix_'"
    message = f"'{line[word]}' is not a keyword, nor a function with its arguments"
    return line.error(message, word, hint or advice)


def _alternatives(expected: Set[str]) -> str:
    if "minimize" in expected and "box" in expected:
        return "; expected a keyword or a function"
    described = {
        _DESCRIPTIONS.get(text, "") if text.isupper() else f"'{text}'" for text in expected
    }
    *others, last = sorted(described - {""}) or [""]
    if not last:
        return ""
    return f"; expected {', '.join(others)} or {last}" if others else f"; expected {last}"
