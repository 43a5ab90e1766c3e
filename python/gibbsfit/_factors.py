"""The crate's structure for a Markov random field: its factors, ties and potentials of zero."""

import math
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from gibbsfit._edges import edges_of, scope_of
from gibbsfit._encoding import Encoding
from gibbsfit._types import Floats

Scope = tuple[int, ...]


def mrf_structure(
    encoding: Encoding, graph: Any, factors: Any, tied: Any, forbidden: Any
) -> dict[str, Any]:
    """The structure for the arguments of `MRF`."""
    is_complete = graph is None and factors is None
    if is_complete and not tied and not forbidden:
        return {"kind": "potts", "levels": encoding.n_levels}

    columns = range(encoding.n_variables)
    scopes: list[Scope] = [(column,) for column in columns]
    if is_complete:
        scopes += combinations(columns, 2)
    if graph is not None:
        scopes += edges_of(graph, encoding)
    if factors is not None:
        scopes += [scope_of(factor, encoding) for factor in _listed("factors", factors)]
    if not isinstance(forbidden, Mapping | None):
        raise ValueError(f"forbidden must be a dict from variables to levels, not {forbidden!r}")
    zeros = {scope_of(key, encoding): value for key, value in (forbidden or {}).items()}
    by_variables: dict[frozenset[int], Scope] = {}
    for scope in [*scopes, *zeros]:
        by_variables.setdefault(frozenset(scope), scope)

    groups = _tie(by_variables, tied, encoding)
    numbers: dict[Any, int] = {}
    table_of = {
        scope: numbers.setdefault(groups.get(scope, scope), len(numbers))
        for scope in by_variables.values()
    }
    structure = {
        "kind": "mrf",
        "levels": encoding.n_levels,
        "factors": [{"scope": list(scope), "table": table} for scope, table in table_of.items()],
    }
    places = dict(table_places(structure))
    entries = set()
    for written, combinations_of_levels in zeros.items():
        scope = by_variables[frozenset(written)]
        shape = [len(encoding.levels[column]) for column in scope]
        for codes in _codes(written, combinations_of_levels, encoding):
            offset = np.ravel_multi_index([codes[column] for column in scope], shape)
            entries.add(places[scope].start + int(offset))
    return structure | {"forbidden": sorted(entries)}


def table_places(structure: dict[str, Any]) -> list[tuple[Scope, slice]]:
    """Each factor's scope, and where its table lies in the parameter vector."""
    levels = structure["levels"]
    if structure["kind"] == "potts":
        columns = range(len(levels))
        scopes: list[Scope] = [*((column,) for column in columns), *combinations(columns, 2)]
        tables = list(range(len(scopes)))
    else:
        scopes = [tuple(factor["scope"]) for factor in structure["factors"]]
        tables = [factor["table"] for factor in structure["factors"]]
    sizes = {t: math.prod(levels[i] for i in s) for s, t in zip(scopes, tables, strict=True)}
    places, start = {}, 0
    for table in sorted(sizes):
        places[table] = slice(start, start + sizes[table])
        start += sizes[table]
    return [(scope, places[table]) for scope, table in zip(scopes, tables, strict=True)]


def log_tables(structure: dict[str, Any], parameters: Floats) -> list[tuple[Scope, Floats]]:
    """Each factor's scope and read-only table, with -inf for a potential of zero."""
    values, levels = parameters.copy(), structure["levels"]
    values[structure.get("forbidden", [])] = -np.inf
    values.flags.writeable = False
    return [
        (scope, values[place].reshape([levels[column] for column in scope]))
        for scope, place in table_places(structure)
    ]


def _listed(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable) or iter(value) is value:
        raise ValueError(f"{name} must be a list, not {value!r}")
    return list(value)


def _tie(scopes: dict[frozenset[int], Scope], tied: Any, encoding: Encoding) -> dict[Scope, Any]:
    """The group of each tied scope. A scope is turned the way that its group writes it."""

    def levels(scope: Scope) -> Any:
        return tuple(encoding.levels[column] for column in scope)

    if tied is None or tied is False:
        return {}
    if tied is True or (isinstance(tied, str) and tied == "all"):
        return {s: levels(s) for s in scopes.values() if len(s) > 1 or tied == "all"}
    groups: dict[Scope, Any] = {}
    taken = set()
    for number, group in enumerate(_listed('tied, unless it is True or "all",', tied)):
        members = [scope_of(member, encoding) for member in _listed("each group in tied", group)]
        for scope in members:
            names = [encoding.variables[column] for column in scope]
            if frozenset(scope) not in scopes:
                raise ValueError(f"tied names {names}, which is no edge or factor of the model")
            if frozenset(scope) in taken:
                raise ValueError(f"tied names {names} twice")
            if list(map(len, levels(scope))) != list(map(len, levels(members[0]))):
                raise ValueError(
                    f"the table of {names} differs in shape from the rest of its group"
                )
            taken.add(frozenset(scope))
            scopes[frozenset(scope)], groups[scope] = scope, number
    return groups


def _codes(scope: Scope, forbidden: Any, encoding: Encoding) -> Iterable[dict[int, int]]:
    for levels in _listed("each value of forbidden", forbidden):
        if len(scope) == 1 and not isinstance(levels, tuple | list):
            levels = [levels]
        if not isinstance(levels, tuple | list) or len(levels) != len(scope):
            raise ValueError(f"forbidden needs tuples of {len(scope)} levels here, not {levels!r}")
        yield {i: encoding.code_of(i, level) for i, level in zip(scope, levels, strict=True)}
