"""Changes to a draft's lines: other text for some nodes, and terms that are left out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from psgrun.language.drafts import Draft, Parsed
from psgrun.language.parser import parse_line
from psgrun.language.syntax import Apply, Item, Kind, Line, Node, Pair, Tree

_CONSTRAINTS = (Kind.CONSTRAINT, Kind.MULTICONSTRAINT)
_NEED_CONTENT = (Kind.TERMS, Kind.BOX)

IsGone = Callable[[Line, Node], bool]  # of a term's call, an item's value, or the name of `Point:`


def nodes_in(
    node: Node, around: tuple[Apply, ...] = ()
) -> Iterator[tuple[Node, tuple[Apply, ...]]]:
    """The node and all below it, each with the calls around it, outermost first."""
    yield node, around
    if isinstance(node, Apply):
        for argument in node.arguments:
            yield from nodes_in(argument, (*around, node))
    elif isinstance(node, Pair):
        yield from nodes_in(node.first, around)
        yield from nodes_in(node.second, around)


def uses_of(line: Line, node: Node, matrix: str) -> Iterator[tuple[Node, list[str]]]:
    """Where the rows of a matrix are used, with the names of the calls around each place.

    `matrix` is its text without blanks. `ones` uses no rows.
    """
    if matrix in line[node].replace(" ", ""):
        for inner, around in nodes_in(node):
            names = [line[call.name] for call in around]
            if line[inner].replace(" ", "") == matrix and "ones" not in names:
                yield inner, names


def rewritten(line: Line, nodes: Sequence[Node], text: str) -> Parsed:
    """The line with that text in place of each node."""
    new = line.text
    for node in sorted(nodes, key=lambda node: -node.start):
        new = new[: node.start] + text + new[node.end :]
    line = Line(line.file, line.number, new, new)
    return line, parse_line(line)


def without(draft: Draft, is_gone: IsGone) -> Draft:
    """The draft without some terms and items, and without the constraints that they leave empty.

    Blanks take their place, so that all else stays where it was in its line.
    """
    lines = [kept for line, tree in draft.lines if (kept := _line_without(line, tree, is_gone))]
    following = [tree.kind for _, tree in lines[1:]] + [None]
    lines = [
        (line, tree)
        for (line, tree), kind in zip(lines, following, strict=True)
        if kind is Kind.TERMS or tree.terms or tree.kind not in (*_CONSTRAINTS, Kind.VALUE)
    ]
    return replace(draft, lines=tuple(lines), is_edited=True)


def _line_without(line: Line, tree: Tree, is_gone: IsGone) -> Parsed | None:
    if tree.kind is Kind.POINT and tree.name and is_gone(line, tree.name):
        # The terms below it are values.
        return Line(line.file, line.number, "value:", "value:"), Tree(Kind.VALUE)
    gone: list[Node] = [term for term in tree.terms if is_gone(line, term.call)]
    gone += [item for item in tree.items if is_gone(line, item.value)]
    if not gone:
        return line, tree
    terms = tuple(term for term in tree.terms if term not in gone)
    items = tuple(item for item in tree.items if item not in gone)
    if tree.kind in _NEED_CONTENT and not (terms or items):
        return None
    text = line.text
    for node in gone:
        start = node.start
        if isinstance(node, Item) and text[:start].rstrip().endswith(","):
            start = text.rindex(",", 0, start)
        text = text[:start] + " " * (node.end - start) + text[node.end :]
    return Line(line.file, line.number, text, text), replace(tree, terms=terms, items=items)
