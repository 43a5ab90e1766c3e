"""The public names, signatures and flags, which users' programs rely on.

`interface.txt` pins them. Add to it with `python tests/test_interface.py`, but take nothing away.
"""

import inspect
from pathlib import Path

import click

import gibbsfit as gf
from gibbsfit.cli import main

PINNED = Path(__file__).with_name("interface.txt")
MODULES = [gf, gf.graphs, gf.io, gf.learners, gf.optimizers, gf.particles, gf.plot]
# The rest of these compiled classes serves the estimators.
COMPILED = {
    gf.particles.Distribution: ["log_potential", "parameters", "statistics", "towards"],
    gf.particles.Path: ["log_increments"],
    gf.particles.Step: ["distribution", "rows", "seed", "update", "weights"],
}
SHARED = inspect.signature(gf.Estimator.__init__).parameters


def signature(function, without=()):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and name not in without
    ]
    return str(inspect.Signature(parameters))


def members(cls):
    """The public members that gibbsfit defines, but for those of a public base class."""
    if cls in COMPILED:
        return COMPILED[cls]
    exported = [getattr(module, name) for module in MODULES for name in module.__all__]
    bases = [base for base in cls.__mro__[1:] if any(base is thing for thing in exported)]
    inherited = {ancestor for base in bases for ancestor in base.__mro__}
    own = [c for c in cls.__mro__ if c.__module__.startswith("gibbsfit") and c not in inherited]
    arguments = inspect.signature(cls.__init__).parameters
    names = {name for c in own for name in vars(c) if name[0] != "_" and name not in arguments}
    # scikit-learn generates these.
    return sorted(name for name in names if not name.endswith("_request"))


def describe_class(path, cls):
    bases = [base for base in (gf.DensityEstimator, gf.Estimator) if base in cls.__mro__[1:]]
    if bases:
        own = inspect.signature(cls.__init__).parameters
        assert all(own[name] == parameter for name, parameter in SHARED.items())
        yield f"{path}{signature(cls.__init__, SHARED)}: {bases[0].__name__}"
    elif issubclass(cls, tuple):
        yield f"{path}{signature(cls)}"
    else:
        yield path + (signature(cls.__init__) if "__init__" in vars(cls) else "")
    for name in members(cls):
        member = getattr(cls, name)
        yield f"{path}.{name}" + (signature(member) if callable(member) else "")


def describe_command(name, command):
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    yield " ".join(
        ["gibbsfit", name, *(p.name.upper() + "?" * (not p.required) for p in arguments)]
    )
    for option in command.params:
        if option not in arguments:
            flags = " ".join(option.opts + option.secondary_opts)
            choices = "|".join(sorted(getattr(option.type, "choices", ())))
            yield f"gibbsfit {name} {flags} {choices}".strip()


def interface():
    for module in MODULES:
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(thing):
                yield from describe_class(path, thing)
            elif isinstance(thing, dict):
                yield f"{path}: {' '.join(sorted(thing))}"
            else:
                yield path + (signature(thing) if callable(thing) else "")
    for name, command in main.commands.items():
        yield from describe_command(name, command)


def test_the_interface_is_the_pinned_one():
    assert set(interface()) == set(PINNED.read_text(encoding="utf-8").splitlines())


def test_every_other_module_is_private():
    files = Path(gf.__file__).parent.rglob("[!_]*.py")
    assert {file.stem for file in files} == {
        "graphs",
        "learners",
        "optimizers",
        "particles",
        "plot",
    }


def test_every_public_class_and_call_has_a_docstring():
    things = [getattr(module, name) for module in MODULES for name in module.__all__]
    classes = [thing for thing in things if inspect.isclass(thing) and thing not in COMPILED]
    things += [getattr(cls, name) for cls in classes for name in members(cls)]
    assert [x for x in things if callable(x) and x not in COMPILED and not x.__doc__] == []


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in interface()), encoding="utf-8")
