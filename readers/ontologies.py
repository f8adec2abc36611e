"""Turtle and RDF/XML, as facts of `triple/3`. Nothing that a file refers to is fetched.

A resource's local name is its constant. `prolog/library/ontology.pl` reasons over the classes.
"""

from __future__ import annotations

import hashlib
import logging
import math
import re
from collections import defaultdict
from decimal import Decimal
from functools import cache
from itertools import count
from urllib.parse import unquote
from xml.sax import SAXParseException

from rdflib import OWL, RDF, RDFS, BNode, Graph, Literal
from rdflib.plugins.parsers.notation3 import BadSyntax
from rdflib.term import Node

from ..errors import InputError
from ..prolog.terms import fact_text
from ..records.evidence import Clause

_REASONED_WITH = {
    str(term).rpartition("#")[2]: str(term)
    for term in (
        *(RDF.type, RDF.first, RDF.rest, RDFS.subClassOf, RDFS.subPropertyOf),
        *(OWL.equivalentClass, OWL.intersectionOf, OWL.unionOf, OWL.onProperty),
        *(OWL.equivalentProperty, OWL.inverseOf),
    )
}
"""The local names that only the standard's own properties may have."""
_XML = re.compile(r"\s*<(?:[?!]|[\w:]+\s)")
_OTHER_SYNTAX = re.compile(r"(?:\s|#.*)*+(?:Prefix|Ontology) ?([(:])")
_NAMES_SHOWN = 5

# rdflib logs a traceback for each literal that does not fit its type. Those are kept as text.
logging.getLogger("rdflib").addHandler(logging.NullHandler())


def read_ontology(text: str, source: str) -> tuple[list[Clause], list[str]]:
    """The triples of a text, each once, and notes.

    >>> turtle = "@prefix : <http://example.org/> . :ugv1 a :Rover ; :mass 12.5 ."
    >>> [clause.text for clause in read_ontology(turtle, "team.ttl")[0]]
    ["triple(ugv1, type, 'Rover').", 'triple(ugv1, mass, 12.5).']

    Raises:
        InputError: The text is neither Turtle nor RDF/XML, or has no triple.
    """
    graph, iris, nodes = _parsed(text, source), defaultdict(set), count()
    tag = hashlib.sha256(text.encode()).hexdigest()[:8]  # Tells its blank nodes from other files'.

    @cache
    def constant(node: Node) -> str | int | float:
        if isinstance(node, Literal):
            if isinstance(value := node.value, float | Decimal) and math.isfinite(value):
                return float(value)
            return value if type(value) is int else str(node)
        number = next(nodes)
        if isinstance(node, BNode):
            return f"_:{tag}_{number}"
        name = unquote(re.split(r"[#/:]", (iri := str(node)).rstrip("#/"))[-1])
        name = name if _REASONED_WITH.get(name, iri) == iri else iri
        iris[name].add(iri)
        return name

    triples = dict.fromkeys(tuple(map(constant, triple)) for triple in graph)
    if not triples:
        raise InputError("there is no triple to learn from", source)
    clauses = [Clause(0, source, 0, fact_text("triple", t), "triple", t) for t in triples]

    notes = []
    if imports := [str(iri) for iri in graph.objects(None, OWL.imports)]:
        notes.append(f"it imports {_some(imports)}; nothing is fetched, so learn such files too")
    if merged := [name for name, of_name in iris.items() if len(of_name) > 1]:
        notes.append(f"resources with the same local name are one constant: {_some(merged)}")
    return clauses, notes


def _parsed(text: str, source: str) -> Graph:
    is_xml = bool(_XML.match(text))
    if is_xml and re.search(r"<(owl:)?Ontology\s", text) and not re.search(r"<(\w+:)?RDF\b", text):
        raise InputError("this is OWL/XML; save it as RDF/XML or Turtle", source)
    if other := _OTHER_SYNTAX.match(text):
        syntax = "functional" if other[1] == "(" else "Manchester"
        raise InputError(f"this is OWL's {syntax} syntax; save it as RDF/XML or Turtle", source)
    graph = Graph(store="SimpleMemory")  # It keeps the order of the file.
    try:
        return graph.parse(data=text, format="xml" if is_xml else "turtle", publicID="file:///file")
    except SAXParseException as error:
        raise InputError(f"bad XML: {error.getMessage()}", source, error.getLineNumber()) from None
    except BadSyntax as error:
        raise InputError(f"bad Turtle: {error._why}", source, error.lines + 1) from None
    except Exception as error:  # Its parsers raise whatever a text that ends early runs them into.
        raise InputError(f"bad {'RDF/XML' if is_xml else 'Turtle'}: {error}", source) from None


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
