import copy
import json

import jsonschema
import pytest

from tests.pages import ROOT

EVERYTHING = "tests.analysis.everything"


@pytest.fixture
def schema(cli):
    return json.loads(cli("describe", "--json-schema").out)


@pytest.mark.parametrize("target", [EVERYTHING, "examples.checkout", "examples.shop.choreography"])
def test_real_output_fits_the_schema_and_has_nothing_else(cli, schema, target):
    jsonschema.Draft202012Validator.check_schema(schema)
    closed = copy.deepcopy(schema)
    for definition in (closed, *closed["$defs"].values()):
        if "properties" in definition:
            definition["additionalProperties"] = False
    jsonschema.validate(json.loads(cli("describe", target, "--json").out), closed)


def test_the_schema_refuses_a_wrong_document(cli, schema):
    document = json.loads(cli("describe", EVERYTHING, "--json").out)
    document["sagas"][1]["steps"][1]["wait"]["timeout"] = "90"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


def test_the_table_shows_every_option_and_keeps_names_as_text(cli):
    lines = [" ".join(line.split()) for line in cli("describe", EVERYTHING).out.splitlines()]
    expected = [
        'Saga order "🙂" ] (tests.analysis.everything:Everything)',
        "Uses every option.",
        'Input: Order. Deadline: 3 d. One run at a time for each key. Started by placed "a" [b].',
        'say "hi" [now] {x|y} int after 5 s, rejects KeyError, settles for 2 min, '
        "unlimited attempts, retried by hand, timeout 30 s, was old",
        "lookup: find 75 attempts, timeout 3 s",
        "gone <i> retired",
        "undo: restore always, 75 attempts",
        "出荷 (склад) شحن int waits up to 90 s, transaction, emits charge",
        "undo: refund always, waits up to 1 min, 75 attempts, transaction",
        "Payments.charge charge Order inbox for 9 d, 8 attempts, transaction",
    ]
    assert [line for line in expected if line not in lines] == []


def test_the_schema_is_where_the_docs_say(schema):
    path = "axil/analysis/describe.schema.json"
    assert path in (ROOT / "docs/tools.md").read_text("utf-8")
    assert json.loads((ROOT / path).read_text("utf-8")) == schema
