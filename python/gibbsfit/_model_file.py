"""An estimator's labels, settings and history in the crate's model file.

The crate stores structure and parameters. Its description text is this JSON object, with values in
the form of `_tagged`: `version`, `estimator`, `settings`, `names` (null for an array), `levels` and
`dtypes` (one entry a variable), `details`, `seed`, `stop_reason`, `l2` and `history`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pandas.api.extensions import ExtensionDtype

from gibbsfit import _native, learners
from gibbsfit._arguments import whole_number
from gibbsfit._encoding import Encoding
from gibbsfit._state import State
from gibbsfit._tagged import pack, unpack
from gibbsfit._types import FilePath, Floats

_VERSION = 1
# These belong to one run on one machine. A loaded model must not write to a path in its file.
_NOT_SAVED = ("checkpoint", "mpi", "n_threads", "verbose")
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("settings", "details", "history"), dict),
    **dict.fromkeys(("levels", "dtypes"), list),
    "estimator": str,
    "names": list | None,
    "stop_reason": str | None,
    "l2": float | int | None,
}
STRUCTURES = {
    "BipartiteMRF": ("bipartite", "image"),
    "CRF": ("crf",),
    "Ising": ("ising",),
    "MRF": ("mrf", "potts"),
    "Potts": ("potts",),
    "RBM": ("rbm",),
}


def write(path: FilePath, kind: str, settings: dict[str, Any], state: State) -> None:
    settings = {name: value for name, value in settings.items() if name not in _NOT_SAVED}
    if not isinstance(settings["learner"], str | learners.Learner):
        settings["learner"] = f"custom: {type(settings['learner']).__name__}"
    if isinstance(settings["random_state"], np.random.Generator | np.random.RandomState):
        settings["random_state"] = state.seed
    history = state.history()
    content = {
        "version": _VERSION,
        "estimator": kind,
        "settings": settings,
        "names": state.encoding.names,
        "levels": [list(levels) for levels in state.encoding.levels],
        "dtypes": state.encoding.dtypes,
        "details": state.details,
        "seed": state.seed,
        "stop_reason": state.stop_reason,
        "l2": state.l2,
        "history": {name: column.to_numpy() for name, column in history.items()},
    }
    arrays: dict[str, Floats] = {}
    description = json.dumps({key: pack(value, arrays) for key, value in content.items()})
    structure = json.dumps(state.structure)
    _native.save_model(path, structure, state.parameters, state.reference, description, arrays)


def read(path: FilePath) -> tuple[str, dict[str, Any], State]:
    """The kind of estimator, its settings and its state."""
    stored = _native.load_model(path)
    with blaming(path):
        structure = json.loads(stored["structure"])
        description = _description(stored["description"])
        if description is None:
            kind, settings, state = _undescribed(structure)
        else:
            content = {key: unpack(value, stored["arrays"]) for key, value in description.items()}
            _check_types(content)
            kind, settings, state = content["estimator"], content["settings"], _state(content)
        state.structure = structure
        state.set_parameters(stored["parameters"], stored["reference"])
        if structure["kind"] != "crf":
            model = _native.Model(stored["structure"])
            if model.levels != state.encoding.n_levels:
                raise ValueError("its labels do not match its structure")
    return kind, {key: settings[key] for key in settings if key not in _NOT_SAVED}, state


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Report whatever a damaged description causes as one clear error."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError) as e:
        reason = str(e) if isinstance(e, ValueError) else f"it is damaged ({e!r})"
        raise ValueError(f"cannot load the model file {path}: {reason}") from e


def _description(text: str) -> dict[str, Any] | None:
    """None for a file that a Rust program wrote, whose description is any text."""
    if not text.startswith('{"version"'):
        return None
    description: dict[str, Any] = json.loads(text)
    if description["version"] > _VERSION:
        raise ValueError("a newer gibbsfit wrote it; upgrade the package")
    return description


def _check_types(content: dict[str, Any]) -> None:
    for key, kind in _TYPES.items():
        if not isinstance(content[key], kind):
            raise ValueError(f"it is damaged: its {key} is {type(content[key]).__name__}")
    for labels in [content["names"] or [], *content["levels"]]:
        if not isinstance(labels, list) or len(set(labels)) < len(labels):
            raise ValueError("it is damaged: its names and levels must be lists without repeats")
    if not all(isinstance(dtype, np.dtype | ExtensionDtype) for dtype in content["dtypes"]):
        raise ValueError("it is damaged: one of its dtypes is not a dtype")


def _state(content: dict[str, Any]) -> State:
    levels, names = [tuple(levels) for levels in content["levels"]], content["names"]
    if len(content["dtypes"]) != len(levels) or (names is not None and len(names) != len(levels)):
        raise ValueError("its names, levels and dtypes differ in number")
    history = {name: np.asarray(x, dtype=np.float64) for name, x in content["history"].items()}
    state = State(
        Encoding(levels, content["dtypes"], names),
        content["details"],
        stop_reason=content["stop_reason"],
        l2=content["l2"],
        histories=[history],
    )
    state.reseed(whole_number("seed", content["seed"]))
    return state


def _undescribed(structure: dict[str, Any]) -> tuple[str, dict[str, Any], State]:
    """An estimator on level codes for a bare structure."""
    get, details = structure.get, {}
    if get("kind") == "crf":
        graph = structure["graph"]
        is_table = graph["form"] == "labels"
        kind, settings = "CRF", {"graph": graph.get("edges") if is_table else graph["form"]}
        settings["contrast"] = graph.get("contrast", False)
        n_levels = graph["levels"] if is_table else [graph["levels"]]
        details = {"n_features": get("n_features"), "feature_names": None, "single_label": False}
    else:
        n_levels = _native.Model(json.dumps(structure)).levels
        hidden = {
            "n_hidden": get("n_hidden", get("n_maps")),
            "n_hidden_states": get("hidden_levels"),
        }
        by_structure: dict[str, tuple[str, dict[str, Any]]] = {
            "rbm": ("RBM", {"n_hidden": get("n_hidden")}),
            "ising": ("Ising", {"graph": get("edges")}),
            "potts": ("Potts" if len(set(n_levels)) == 1 else "MRF", {}),
            "mrf": ("MRF", {"factors": [factor["scope"] for factor in get("factors", [])]}),
            "bipartite": ("BipartiteMRF", hidden | {"graph": get("edges")}),
            "image": ("BipartiteMRF", hidden | {"receptive_field": get("field")}),
        }
        kind, settings = by_structure[structure["kind"]]
        if get("kind") == "image":
            details = {"image_shape": (get("height"), get("width")), "stacked": False}
    levels = [(-1, 1) if kind == "Ising" else tuple(range(k)) for k in n_levels]
    return kind, settings, State(Encoding.of(levels), details)
