"""Reading grammars in the Java Speech Grammar Format (JSGF), without its weights and imports."""

import re
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text
from espnet_cisbwe.ssi.words.graph import END, START, WordGraph
from espnet_cisbwe.ssi.words.lexicon import words_of

# Comments, the two lines of the header, and the tags in braces, which do not change the words.
_IGNORED = re.compile(
    r"/\*.*?\*/ | //[^\n]* | \#[^\n]* | ^[ \t]*grammar\s+[\w.]+\s*; | \{[^{}]*\}",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_TOKEN = re.compile(r"<[^<>\s]+>|[^\s=;|()\[\]*+<>/{}]+|\S")
_CLOSING = {"(": ")", "[": "]"}
_ENDS_SEQUENCE = ("|", ")", "]", ";")
_OUT_OF_PLACE = ("=", "*", "+", "<", ">", "/", "{", "}")
# Each use of a rule is written out in full, so a short grammar can make a huge graph.
_MOST_ARCS = 200_000


def read_grammar(path: Path) -> WordGraph:
    """Read a grammar from a file."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file")
    return parse_grammar(read_text(path), str(path))


def parse_grammar(text: str, source: str) -> WordGraph:
    """Return the graph of the sentences that a grammar's public rules allow.

    Args:
        text: Rules such as `public <order> = (open | close) [the] <thing>;`.
        source: Where the text came from, for error messages.
    """
    rules, public = _split_rules(text, source)
    graph = WordGraph()
    for name in public:
        _Expansion(graph, rules, source, (name,)).add_rule(START, END)
    if not graph.words:
        raise InputError(f"{source} has no words in it")
    return graph


def _split_rules(text: str, source: str) -> tuple[dict[str, list[str]], list[str]]:
    """Return the tokens of each rule up to its semicolon, and the names of the public rules."""
    tokens = _TOKEN.findall(_IGNORED.sub(" ", text))
    rules: dict[str, list[str]] = {}
    public = []
    while tokens:
        is_public = tokens[0].lower() == "public"
        if is_public:
            tokens = tokens[1:]
        if tokens[1:2] != ["="] or not tokens[0].startswith("<"):
            raise InputError(
                f"{source}: expected a rule such as `public <answer> = yes | no;`, but found "
                f"{' '.join(tokens[:4])!r}"
            )
        name = tokens[0]
        length = tokens.index(";") + 1 if ";" in tokens else 0
        if not length or "=" in tokens[2:length]:
            raise InputError(f"{source}: the rule {name} does not end in a semicolon")
        if name in rules:
            raise InputError(f"{source} has two rules named {name}")
        rules[name] = tokens[2:length]
        tokens = tokens[length:]
        if is_public:
            public.append(name)
    if not public:
        raise InputError(f"{source} has no public rule; put `public` before that of a sentence")
    return rules, public


class _Expansion:
    """Reads one use of a rule, and adds its words to a graph.

    Args:
        graph: The graph to add to.
        rules: The tokens of every rule.
        source: Where the grammar came from.
        names: The rules that led to this one, and then its own name.
    """

    def __init__(
        self, graph: WordGraph, rules: dict[str, list[str]], source: str, names: tuple[str, ...]
    ) -> None:
        self.graph = graph
        self.rules = rules
        self.source = source
        self.names = names
        self.tokens = list(rules[names[-1]])

    def add_rule(self, start: int, end: int) -> None:
        """Join two junctions by everything that the rule allows."""
        self._add_alternatives(start, end, closing=";")

    def _add_alternatives(self, start: int, end: int, closing: str) -> None:
        while True:
            if self.tokens[0] in _ENDS_SEQUENCE:
                raise self._error(f"has nothing before {self.tokens[0]!r}")
            junction = start
            while self.tokens[0] not in _ENDS_SEQUENCE:
                junction = self._add_item(junction)
            self.graph.add_arc(junction, end)
            separator = self.tokens.pop(0)
            if separator == closing:
                return
            if separator != "|":
                raise self._error(f"has {separator!r} where {closing!r} should be")

    def _add_item(self, before: int) -> int:
        """Add a word, a rule or a bracket, with any `*` or `+`. Return the junction after it."""
        if len(self.graph.arcs) > _MOST_ARCS:
            raise self._error("makes the grammar too large")
        # These junctions are the item's own, so that repeating it repeats nothing else.
        start = self.graph.add_junction()
        end = self.graph.add_junction()
        self.graph.add_arc(before, start)
        token = self.tokens.pop(0)
        if token in _OUT_OF_PLACE:
            raise self._error(f"has {token!r} where a word should be")
        if token in _CLOSING:
            self._add_alternatives(start, end, _CLOSING[token])
        elif token.startswith("<"):
            self._add_reference(token, start, end)
        else:
            self.graph.add_phrase(start, end, words_of(token))

        repeat = self.tokens.pop(0) if self.tokens[0] in ("*", "+") else None
        if repeat:
            self.graph.add_arc(end, start)
        if token == "[" or repeat == "*":
            self.graph.add_arc(start, end)
        return end

    def _add_reference(self, name: str, start: int, end: int) -> None:
        if name not in self.rules:
            raise self._error(f"uses {name}, which is not defined")
        if name in self.names:
            raise self._error(f"leads back to {name}; repeat with + or * instead")
        _Expansion(self.graph, self.rules, self.source, (*self.names, name)).add_rule(start, end)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.source}: the rule {self.names[-1]} {problem}")
