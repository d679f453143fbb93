"""Rules about the source that `lint-imports` cannot check."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
"""These are public, despite their underscores."""
DOCUMENTED_TWICE = {
    # The first is the second again, with the type of its `run` for type checkers.
    "SagaFailed": ["axil.__init__", "axil.errors"],
}
"""Released and documented class names that are defined twice, and their modules."""


@pytest.fixture(scope="module")
def modules():
    paths = [*sorted((ROOT / "axil").rglob("*.py")), ROOT / "pytest_axil.py"]
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes())
        for path in paths
    }


def package_of(module):
    return ".".join(module.split(".")[:2])


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name != "_"


def on_self(node):
    return ast.unparse(node.value) in ("self", "cls", "super()")


def defined_in(tree):
    """The private functions, classes, variables and attributes that a module or class defines."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Name(name, ast.Store()):
                names.add(name)
            case ast.Attribute(_, name, ast.Store()) if on_self(node):
                names.add(name)
    return set(filter(is_private, names))


def classes_in(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def private_imports(modules):
    for module, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("axil"):
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    if "._" in name and package_of(name) != package_of(module):
                        yield f"{module}:{node.lineno} imports {name}"


def imported_by(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def private_attributes(modules):
    """Find `other._name`, where another package defines `_name`.

    The type of `other` is unknown here. So the name counts as the package's own only if this
    module defines it, or imports a module of its own package that does.
    """
    defined = {module: defined_in(tree) for module, tree in modules.items()}
    for module, tree in modules.items():
        near = {other for other in imported_by(tree) if package_of(other) == package_of(module)}
        own = NAMED_TUPLE.union(*(defined.get(other, ()) for other in {module, *near}))
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(_, name) if is_private(name) and not on_self(node):
                    pass
                case ast.Call(ast.Name("getattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
                    pass
                case _:
                    continue
            owners = {package_of(other) for other in modules if name in defined[other]}
            if name not in own and (others := owners - {package_of(module)}):
                yield f"{module}:{node.lineno} uses {name} of {' or '.join(sorted(others))}"


def inherited_privates(modules):
    """Find `self._name`, where a base class in another package defines `_name`."""
    classes = {
        (module, cls.name): cls for module, tree in modules.items() for cls in classes_in(tree)
    }

    def ancestors(module, cls):
        imports = (node for node in ast.walk(modules[module]) if isinstance(node, ast.ImportFrom))
        origins = {alias.name: node.module for node in imports for alias in node.names}
        for base in cls.bases:
            name = ast.unparse(base).partition("[")[0]
            origin = f"{origins.get(name, module)}."
            for (home, found), parent in classes.items():
                if found == name and f"{home}.".startswith(origin) and parent is not cls:
                    yield home, parent
                    yield from ancestors(home, parent)

    for (module, _), cls in classes.items():
        for home, parent in ancestors(module, cls):
            if package_of(home) != package_of(module):
                used = {n.attr for n in ast.walk(cls) if isinstance(n, ast.Attribute)}
                for name in sorted((used | defined_in(cls)) & defined_in(parent)):
                    yield f"{module}:{cls.lineno} uses {name} of {home}.{parent.name}"


def private_uses(modules):
    return [*private_imports(modules), *private_attributes(modules), *inherited_privates(modules)]


def repeated_classes(modules):
    homes = defaultdict(list)
    for module, tree in modules.items():
        for cls in classes_in(tree):
            homes[cls.name.lstrip("_")].append(module)
    return {name: found for name, found in sorted(homes.items()) if len(found) > 1}


def test_no_package_uses_a_private_name_of_another(modules):
    found = private_uses(modules)
    assert not found, "\n".join(found)


def test_a_class_name_has_one_meaning(modules):
    repeated = repeated_classes(modules)
    found = [f"{name}: {at}" for name, at in repeated.items() if at != DOCUMENTED_TWICE.get(name)]
    assert not found, "\n".join(found)


OWNER = "class Base:\n def __init__(self): self._state = 1\ndef _read(): ..."


@pytest.mark.parametrize(
    "source",
    [
        "from axil.a.x import _read",
        "from axil.a import x\nx._read()",
        "def f(run): return run._state",
        "def f(run): run._state = 2",
        "def f(run): return getattr(run, '_state')",
        "from axil.a import Base\nclass Sub(Base):\n def f(self): return self._state",
    ],
)
def test_a_private_use_is_found_only_across_packages(source):
    owner, user = ast.parse(OWNER), ast.parse(source)
    assert len(private_uses({"axil.a.x": owner, "axil.b.y": user})) == 1
    assert private_uses({"axil.a.x": owner, "axil.a.y": user}) == []


def test_a_leading_underscore_does_not_make_another_class_name():
    modules = {"axil.a.x": ast.parse("class Row: ..."), "axil.b.y": ast.parse("class _Row: ...")}
    assert repeated_classes(modules) == {"Row": ["axil.a.x", "axil.b.y"]}
