import json
import random
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import axil
from axil.analysis.events import EventLink, cycles, links_of
from axil.analysis.source import Sources
from tests.analysis import everything

EVERYTHING = "tests.analysis.everything"


def graphviz(text, format):
    if not shutil.which("dot"):
        pytest.skip("Needs Graphviz: run `. .ci/servers/graphviz.sh`.")
    done = subprocess.run(["dot", f"-T{format}"], input=text, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_one_saga_is_drawn_as_its_spec_draws_it(cli):
    assert cli("graph", f"{EVERYTHING}:Child").out == axil.describe(everything.Child).to_mermaid()


def test_graphviz_shows_every_name_as_it_is(cli):
    svg = ElementTree.fromstring(graphviz(cli("graph", EVERYTHING, "--format", "DOT").out, "svg"))
    texts = {node.text for node in svg.findall(".//{*}text")}
    assert {*everything.NAMES, "取消", 'order "🙂" ]', "saga child 'saga'"} - texts == set()


def test_the_graph_has_parallel_steps_compensations_and_shapes(cli):
    drawn = json.loads(graphviz(cli("graph", EVERYTHING, "--format=dot").out, "json0"))
    nodes = {node["_gvid"]: node for node in drawn["objects"]}
    edges = {(nodes[e["tail"]]["name"], nodes[e["head"]]["name"]) for e in drawn["edges"]}
    chain = [("0", "2"), ("1", "2"), ("2", "3"), ("3", "4"), ("4", "5"), ("0", "0u"), ("1", "1u")]
    assert edges == {(f"g1s{a}", f"g1s{b}") for a, b in [*chain, ("0", "0l")]} | {("g1r0", "g1r0u")}
    shapes = {node["name"]: node.get("shape") for node in nodes.values()}
    assert [shapes[f"g1s{n}"] for n in (1, 2, 4)] == ["ellipse", "cylinder", "hexagon"]
    assert shapes["g1s0l"] == "diamond"


@pytest.mark.parametrize("language", ["mermaid", "dot"])
def test_both_languages_show_what_settles_an_unknown_outcome(cli, language):
    out = cli("graph", EVERYTHING, "--format", language).out
    shown = ["rejects KeyError", "rejects by a function", "settles for 2 min", "settles at once"]
    assert [text for text in (*shown, '"find"', "retired", '"restore"') if text not in out] == []


def test_events_are_traced_across_classes():
    links = links_of(map(axil.describe, [everything.Everything, everything.Payments]), Sources())

    def name(vertex):
        return vertex if isinstance(vertex, str) else vertex.title

    def told(links):
        return {f"{name(link.source)} {link.kind} {name(link.target)}" for link in links}

    loop = {
        'placed "a" [b] starts Everything',
        "Everything runs Everything.f",
        "Everything.f emits done",
        "done handles Payments.reorder",
        'Payments.reorder emits placed "a" [b]',
    }
    assert [told(cycle) for cycle in cycles(links)] == [loop]
    assert told(links) - loop == {
        "Everything runs Everything.b",
        "Everything.b emits charge",
        "charge handles Payments.charge",
        "Payments.charge emits paid",
        "Payments.charge rejects отказ",
        "paid answers Everything.b",
        "отказ answers Everything.b",
        "Everything.f emits 出荷.済み",
    }


def test_both_languages_mark_the_cycle_and_the_loose_end(cli):
    mermaid = cli("graph", EVERYTHING, "--events").out
    svg = graphviz(cli("graph", EVERYTHING, "--events", "--format", "dot").out, "svg")
    for text in (mermaid, svg):
        assert (text.count("in a cycle"), text.count("no handler")) == (5, 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_link_is_in_a_cycle_exactly_if_its_target_leads_back(seed):
    rng = random.Random(seed)
    pairs = {(rng.choice("abcdefgh"), rng.choice("abcdefgh")) for _ in range(11)}
    reach = set(pairs)
    for _ in range(3):
        reach |= {(a, d) for a, b in reach for c, d in reach if b == c}
    found = cycles([EventLink(*pair, "emits") for pair in sorted(pairs)])
    circular = {(link.source, link.target) for cycle in found for link in cycle}
    assert circular == {(a, b) for a, b in pairs if (b, a) in reach}


def test_a_long_chain_needs_no_recursion():
    links = [EventLink(str(n), str((n + 1) % 5000), "emits") for n in range(5000)]
    assert cycles(links) == [links]


def test_nothing_to_draw_is_an_error(cli):
    assert "--events" in cli("graph", f"{EVERYTHING}:Payments").err
    assert "emits=" in cli("graph", f"{EVERYTHING}:Child", "--events").err
