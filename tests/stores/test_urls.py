"""The parser that every backend's URL goes through."""

from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axil.backends.sqlite import path_of
from axil.core.urls import Url


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.text(":/?#@&=%+ aé"), min_size=4, max_size=4))
def test_escaped_parts_come_back_as_they_were(texts):
    url = Url.parse("A+b://{}:{}@h:1,[::1]/{}?Name={}".format(*(quote(t, safe="") for t in texts)))
    assert [url.user, url.password, url.path, dict(url.options())["name"]] == texts
    assert (url.scheme, url.servers(2)) == ("a", [("h", 1), ("::1", 2)])


@pytest.mark.parametrize("hosts", ["h:0", "h:65536", "h:x", ":1", "a,", "to%2Fken", "[::1", "a b"])
def test_a_malformed_server_is_not_guessed_at(hosts):
    assert Url.parse(f"a://{hosts}").servers(1) is None


def test_a_parsed_url_shows_no_secret():
    assert "s3cret" not in repr(Url.parse("a://s3cret:s3cret@s3cret/s3cret?s3cret=s3cret"))


def test_the_name_of_a_sqlite_file_is_never_a_login(tmp_path):
    assert path_of(f"sqlite:///{tmp_path}/a:b@c #1%3F.db") == tmp_path / "a:b@c #1?.db"
