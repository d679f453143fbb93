"""Each dotted name and import that the docs show can be imported from where they show it."""

import pkgutil
import re

import pytest

from tests.pages import ROOT

TEXT = "\n".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
PACKAGES = "codec|errors|machine|messaging|native|otel|runtime|testing|ui"
NAMES = {
    *re.findall(rf"`(axil\.(?:{PACKAGES})(?:\.\w+)*)[`(]", TEXT),
    *(
        f"{module}.{name}"
        for module, names in re.findall(r"^from (axil[\w.]*) import ([\w, ]+)$", TEXT, re.M)
        for name in names.split(", ")
    ),
}
RELEASED = {
    "axil.messaging.broker.Broker",
    "axil.native.NativeEngine",
    "axil.native.Store",
    "axil.runtime.engine.Engine",
    "axil.runtime.observer.Observer",
    "axil.runtime.observer.Rest",
}


@pytest.mark.parametrize("name", sorted(NAMES | RELEASED))
def test_a_documented_name_is_where_the_docs_show_it(name):
    assert pkgutil.resolve_name(name) is not None


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(paths) > 20
    assert [p for p in paths if not ((ROOT / "axil" / p).exists() or (ROOT / p).exists())] == []
