"""URLs, passwords and certificates. Every address here is a server of the tests' own."""

import logging
import re
import socket
import traceback
from urllib.parse import quote

import anyio
import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st
from redis import Redis

import axil
from axil.backends.brokers.endpoint import Endpoint, topic
from axil.messaging.broker import Undeliverable, find_broker
from axil.testing.conformance.broker import read, send, take
from tests.brokers.private import PASSWORD, PRIVATE, USER, PrivateNats, PrivateRedis
from tests.servers import free_port, unique_name

ESCAPED = quote(PASSWORD, safe="")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture
def failure(caplog):
    """Connects, and returns the error once it has seen that no secret shows anywhere."""
    caplog.set_level(logging.DEBUG)

    async def connect(url, kind=axil.ConfigurationError):
        with pytest.raises(kind) as caught:
            async with axil.connect("memory://", broker=url, app="a"):
                pass
        shown, error = [caplog.text, *traceback.format_exception(caught.value)], caught.value
        while error is not None:
            shown.append(repr(error))
            error = error.__cause__ or error.__context__
        assert "s3cret" not in "".join(shown)
        return str(caught.value)

    return connect


async def carries(url):
    url += f"{'&' if '?' in url else '?'}namespace={unique_name()}"
    async with find_broker(url, "a").connected() as link:
        await link.subscribe(["t"])
        return await send(link, "t", range(2)) == await read(link, ["t"], 2)


@pytest.mark.anyio
class TestWithAServer:
    async def test_tls_with_a_client_certificate(self, name, private, caplog):
        caplog.set_level(logging.DEBUG)
        assert await carries(private(name, tls=True).tls_url)
        assert "s3cret" not in caplog.text

    async def test_a_url_as_people_paste_it(self, name, private):
        scheme, _, rest = private(name).url.replace(ESCAPED, PASSWORD).partition(":")
        assert await carries(f" {scheme.upper()}:{rest}/?Connect_Timeout=30")

    async def test_a_wrong_or_missing_password(self, name, private, failure):
        url = private(name).url
        for wrong in (url.replace(ESCAPED, "s3cret2"), url.replace(f"{USER}:{ESCAPED}@", "")):
            assert "refused the login" in await failure(wrong)

    async def test_a_server_that_is_not_trusted(self, name, private, failure, tmp_path):
        url = private(name, tls=True).tls_url
        trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
        for trust in (f"cafile={tmp_path}/other.pem&", ""):
            assert "certificate verify failed" in await failure(re.sub("cafile=.*?&", trust, url))
        assert "mismatch" in await failure(url.replace("127.0.0.1", "localhost"))

    async def test_a_client_that_is_not_trusted(self, name, private, failure, tmp_path):
        url = private(name, tls=True).tls_url.partition("&")[0]
        stranger = trustme.CA().issue_cert("shop.example").private_key_and_cert_chain_pem
        stranger.write_to_path(tmp_path / "me.pem")
        for wrong in (url, f"{url}&certfile={tmp_path}/me.pem"):
            assert "cert" in await failure(wrong, axil.AxilError)

    async def test_tls_is_never_dropped(self, name, private, failure):
        server = private(name)
        url = server.url.replace(*server.schemes, 1) + "?connect_timeout=1"
        assert "TLS" in await failure(url, axil.AxilError)

    async def test_nothing_answers(self, name, failure):
        with socket.socket() as mute:
            mute.bind(("127.0.0.1", 0))
            place = f"127.0.0.1:{mute.getsockname()[1]}"
            url = f"{PRIVATE[name].schemes[0]}://u:s3cret@{place}?connect_timeout=1"
            refused = await failure(url, axil.StoreError)
            assert place in refused and "Connect call failed" in refused
            mute.listen()
            assert "Timeout" in await failure(url, axil.StoreError)

    @pytest.mark.parametrize("name", ["rabbitmq", "nats"])
    async def test_the_next_host_is_tried(self, name, private):
        assert await carries(private(name).url.replace("@", f"@127.0.0.1:{free_port()},"))

    async def test_a_wrong_path(self, private, failure):
        assert "virtual host" in await failure(private("rabbitmq").url + "/nowhere")
        assert await carries(private("rabbitmq").url + "/%2F")
        assert "DB index" in await failure(private("redis").url + "/99", axil.StoreError)

    async def test_a_nats_token_and_no_jetstream(self, failure):
        with PrivateNats(jetstream=False, authorization={"token": "s3cret"}) as server:
            assert "--jetstream" in await failure(f"nats://s3cret@127.0.0.1:{server.port}")
            assert "refused" in await failure(f"nats://s3cret2@127.0.0.1:{server.port}")

    async def test_a_redis_that_is_full_and_not_durable(self, caplog):
        with PrivateRedis() as server, Redis.from_url(server.url) as admin:
            async with find_broker(server.url, "a").connected() as link:
                await link.subscribe(["t"])
                sent = await send(link, "t", range(3))
            assert "can lose" not in caplog.text
            admin.config_set("maxmemory", 1, "appendfsync", "everysec")
            async with find_broker(server.url, "a").connected() as link:
                await link.subscribe(["t"])
                with pytest.raises(Undeliverable, match="maxmemory"):
                    await link.publish("t", b"more")
                async with link.reading(["t"]) as reader:
                    assert await take(reader, 3) == sent
            assert admin.xlen("axil:t") == 0
        assert "Configure it with: appendfsync always." in caplog.text

    @pytest.mark.parametrize(
        ("url", "cause"),
        [
            ("amqp://u:s3cret", "host or port"),
            ("amqp://u:s3cret@127.0.0.1:99999", "host or port"),
            ("amqp://u:s3cret?a=b@127.0.0.1", "%3F"),
            ("amqps://127.0.0.1?ca_file=s3cret", "Did you mean 'cafile'"),
            ("amqp://u:s3cret@127.0.0.1?cafile=ca.pem", "use amqps://"),
            ("tls://s3cret@127.0.0.1?keyfile=k", "needs a certfile"),
            ("tls://s3cret@{closed}?cafile=/no/such/file", "The cafile"),
            ("rediss://{closed}?certfile=/no/such/file&keypassword=s3cret", "The certfile"),
            ("nats://s3cret@127.0.0.1/path", "no path"),
            ("nats://127.0.0.1?namespace=a.*", "namespace"),
            ("nats://127.0.0.1?replicas=0", "above 0"),
            ("redis://:s3cret@127.0.0.1/zero", "database's number"),
            ("redis://:s3cret@127.0.0.1,127.0.0.1", "one host"),
        ],
    )
    async def test_a_url_that_cannot_be_used(self, url, cause, failure):
        assert cause in await failure(url.format(closed=f"127.0.0.1:{free_port()}"))

    @pytest.mark.parametrize("app", ["a.b", "a*", "#", "a>", "a b", "é", ""])
    async def test_an_app_cannot_be_a_pattern(self, app):
        with pytest.raises(axil.ConfigurationError, match="app is up to"):
            axil.connect("memory://", broker=f"nats://127.0.0.1:{free_port()}", app=app)


def test_trio_is_refused(name):
    url = f"{PRIVATE[name].schemes[0]}://127.0.0.1:{free_port()}"
    with pytest.raises(axil.ConfigurationError, match="needs asyncio"):
        anyio.run(carries, url, backend="trio")


@seeded
@given(
    st.lists(st.text(".*#>%~ aA2E/:é🙂", min_size=1), unique=True), st.sampled_from([0, 158, 400])
)
def test_topics_are_distinct_and_plain(types, padding):
    topics = [topic("x" * padding + type) for type in types]
    assert len(set(topics)) == len(types)
    assert all(re.fullmatch(r"[\w%~-]+(\.[\w%~-]+)*", t, re.A) and len(t) < 200 for t in topics)


@seeded
@given(st.text(min_size=1))
def test_any_escaped_password_survives(password):
    url = f"amqp://u:{quote(password, safe='')}@[::1]/v?namespace=n"
    endpoint = Endpoint.parse(url, "RabbitMQ", {"amqp": 5672, "amqps": 5671})
    assert (endpoint.password, endpoint.hosts, endpoint.path) == (password, (("::1", 5672),), "v")
