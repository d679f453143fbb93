"""URLs as people write them, and failures that name their cause and show no secret."""

import logging
import shutil
import subprocess
import traceback
from urllib.parse import parse_qsl, quote, urlsplit

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import create_engine, text

import axil
from axil.errors import ConfigurationError, StoreError
from tests.servers import PrivatePostgres, free_port, sql, unique_name

addresses = pytest.importorskip("axil.backends.postgres.address", exc_type=ImportError)
parse = addresses.parse

PASSWORD = "s3cr@t/p:w#d?+ é"


def certificate(folder, name):
    if not shutil.which("openssl"):
        pytest.skip("Needs the program openssl.")
    key, cert = folder / f"{name}.key", folder / f"{name}.crt"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [*request.split(), *names, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    return key.read_text(), cert.read_text()


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """What the URLs below are filled in with, for a server that has TLS and asks for passwords."""
    folder = tmp_path_factory.mktemp("tls")
    key, cert = certificate(folder, "ours")
    certificate(folder, "theirs")
    with PrivatePostgres({"server.key": key, "server.crt": cert}, ssl="on") as server:
        sql(server.url, f"CREATE ROLE shop LOGIN PASSWORD '{PASSWORD}'")
        sql(server.url, "CREATE DATABASE shop OWNER shop")
        sql(server.url, "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
        host, escaped = f"127.0.0.1:{server.port}", quote(PASSWORD, safe="")
        yield {
            "at": f"shop:{escaped}@{host}",
            "raw": PASSWORD,
            "escaped": escaped,
            "host": host,
            "port": server.port,
            "closed": free_port(),
            "tls": folder,
        }


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://{at}/shop",
        "postgres://shop:{raw}@{host}/shop",
        " POSTGRESQL+psycopg://{at}/shop?SSLMode=Require\n",
        "postgresql+asyncpg://{at}/shop?ssl=true&connect_timeout=5&keepalives=1",
        "postgresql:///shop?host=127.0.0.1&port={port}&user=shop&password={escaped}",
        "postgresql://{at}/shop?application_name=me&options=-c%20search_path%3Dnone",
        "postgresql://{at}/shop?sslmode=verify-full&sslrootcert={tls}/ours.crt",
        "postgresql://shop:{raw}@127.0.0.1:{closed},{host}/shop",
    ],
)
def test_spellings(places, url):
    with axil.connect(url.format(**places), worker=False) as runtime:
        assert list(runtime.runs()) == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("shop:s3cr-wrong@{host}/shop", "password authentication failed"),
        ("{at}/nothing", 'database "nothing" does not exist'),
        ("{at}/latin", "needs UTF8"),
        ("{at}/postgres", "this role may not run"),
        ("shop:{raw}@127.0.0.1:{closed}/shop", "connection was refused"),
        ("shop:{raw}@127.0.0.1:port/shop", "host or port"),
        ("shop:s3cr", "host or port"),
        ("shop:s3cr?s3cr=s3cr@{host}/shop", "write \\? as %3F"),
        ("{at}/shop?sslmod=require", "Did you mean 'sslmode'"),
        ("{at}/shop?port=1,2", "differ in length"),
        ("{at}/shop?port=x", "host or port"),
        ("{at}/shop?service=none", "service .* cannot be read"),
        ("{at}/shop?require_auth=scram-sha-256", "cannot honour"),
        ("{at}/shop?host=localhost&hostaddr=127.0.0.1&sslmode=verify-full", "Leave out hostaddr"),
        ("{at}/shop?sslmode=yes", "sslmode is one of"),
        ("{at}/shop?channel_binding=require", "cannot honour"),
        ("{at}/shop?sslmode=verify-full&sslrootcert={tls}/theirs.crt", "certificate was refused"),
        ("{at}/shop?sslrootcert=system", "certificate was refused"),
        ("{at}/shop?sslmode=verify-ca&sslrootcert={tls}/none.crt", "does not exist"),
    ],
)
@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_mistake_is_named_and_shows_no_secret(places, url, cause, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises((StoreError, ConfigurationError), match=cause) as caught:
        async with axil.connect("postgresql://" + url.format(**places), worker=False):
            pass
    error, told = caught.value, caplog.text
    while error is not None:
        told += "".join(traceback.format_exception(error)) + repr(error)
        error = error.__cause__ or error.__context__
    assert "s3cr" not in told


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8"), min_size=1), st.text("a1@:/#?[]+& ", min_size=1))
def test_any_password_arrives_whole(escaped, raw):
    for written, password in ((quote(escaped, safe=""), escaped), (raw, raw)):
        address = parse(f"postgresql://me:{written}@db:1/shop?application_name=a@b")
        dsn = urlsplit(address.arguments["dsn"])
        assert (address.arguments["host"], address.arguments["port"]) == (["db"], [1])
        assert dict(parse_qsl(dsn.query))["password"] == password
        assert repr(address) == repr(parse("postgresql://db:1/shop"))


@pytest.mark.parametrize(
    ("url", "variables"),
    [
        ("{login}@127.0.0.1/shop?port={port}", ""),
        ("{login}@127.0.0.1:{closed}/shop?port={closed}&port={port}", "PGPORT={closed}"),
        ("{login}@localhost:{port}/shop?host=127.0.0.1", ""),
        ("other:wrong@{host}/latin?dbname=shop&user=shop&password={escaped}", ""),
        ("{login}@/shop?host=127.0.0.1,127.0.0.1&port={closed},{port}", ""),
        ("{login}@/shop?host={host}&host=127.0.0.1:{closed}", ""),
        ("{login}@/shop?host=127.0.0.1&port={port}&host=127.0.0.1&port={closed}", ""),
        ("{login}@:{port}/shop?hostaddr=127.0.0.1", ""),
        ("{login}@localhost:{port}/shop", "PGHOSTADDR=127.0.0.1"),
        ("{login}@:{port}?dbname=", "PGHOST=127.0.0.1 PGDATABASE=latin"),
        ("", "PGHOST=127.0.0.1 PGPORT={port} PGUSER=shop PGPASSWORD={raw} PGDATABASE=shop"),
        ("?service=shop", "PGPORT={closed} PGDATABASE=latin"),
        ("{login}@", "PGSERVICE=shop"),
    ],
)
def test_runs_and_events_go_to_the_same_database(places, url, variables, monkeypatch, tmp_path):
    places = {**places, "login": f"shop:{places['escaped']}"}
    service = "[shop]\nhost=127.0.0.1\nport={port}\nuser=shop\npassword={raw}\ndbname=shop\n"
    (tmp_path / "services").write_text(service.format(**places))
    url, schema = "postgresql://" + url.format(**places), unique_name()
    with monkeypatch.context() as patch:
        patch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
        for variable in variables.split():
            patch.setenv(*variable.format(**places).split("=", 1))
        with axil.connect(url, schema=schema, worker=False) as runtime:
            runtime.publish(axil.Event("a", None))
    counts = f"SELECT (SELECT count(*) FROM {schema}.runs), (SELECT count(*) FROM {schema}.outbox)"
    assert sql("postgresql://{at}/shop".format(**places), counts) == [(0, 1)]


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["", "me@", "me:p%40ss@"]),
    st.sampled_from(["", "a", "a:1", ":1", "a,b", "a:1,b", "[::1]:1,b:2", "%2Ftmp%2Fa%3Ab"]),
    st.sampled_from(["", "/", "/shop", "/a%20b+c"]),
    st.sampled_from(["", "host=c", "host=c,d", "host=::1", "host=/cloudsql/a:b:c"]),
    st.lists(st.sampled_from(["port=3", "port=4", "user=u", "dbname=d", "dbname=e"])),
)
def test_a_url_says_what_it_says_to_libpq(login, hosts, path, host, query):
    url = f"postgresql://{login}{hosts}{path}?{'&'.join(filter(None, [host, *query]))}"
    conninfo = pytest.importorskip("psycopg.conninfo")
    assert addresses._written(url) == conninfo.conninfo_to_dict(url)


def test_the_variables_are_those_of_libpq(monkeypatch):
    for option in pytest.importorskip("psycopg.pq").Conninfo.parse(b""):
        if variable := addresses._VARIABLES.get(option.keyword.decode()):
            assert variable == option.envvar.decode()
    monkeypatch.setenv("PGOPTIONS", "-c work_mem=1MB")
    monkeypatch.setenv("PGTARGETSESSIONATTRS", "any")
    query = dict(parse_qsl(urlsplit(parse("postgresql://a,b/shop").arguments["dsn"]).query))
    assert (query["options"], query["target_session_attrs"]) == ("-c work_mem=1MB", "any")
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(ConfigurationError, match="PGCHANNELBINDING"):
        parse("postgresql://a/shop")


def test_an_engine_of_the_other_kind_has_the_options_of_the_given_one(places):
    class Settings:
        @axil.transaction
        async def work_mem(self):
            return await axil.async_session().scalar(text("SHOW work_mem"))

    url = "postgresql+psycopg://{at}/shop?options=-c+work_mem%3D77kB".format(**places)
    engine, service = create_engine(url), Settings()
    with axil.connect("memory://", services=[service], database=engine):
        assert anyio.run(service.work_mem) == "77kB"
    engine.dispose()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_trio_is_refused(database):
    with pytest.raises(ConfigurationError, match="does not run on trio"):
        async with axil.connect(database):
            pass


@pytest.mark.parametrize("name", ['a"b', "Axil", "pg_x", "", "x" * 64])
def test_a_schema_has_a_plain_name(database, name):
    with (
        pytest.raises(ConfigurationError, match="schema is a name"),
        axil.connect(database, schema=name),
    ):
        pass
