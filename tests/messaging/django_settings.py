"""Django's settings for a test that runs in a process of its own."""

from django.conf import settings
from sqlalchemy import make_url


def configure(address, **more):
    url = make_url(address)
    backend = "sqlite3" if url.get_backend_name() == "sqlite" else "postgresql"
    names = ("NAME", "HOST", "PORT", "USER", "PASSWORD")
    where = zip(names, (url.database, url.host, url.port, url.username, url.password), strict=True)
    default = dict(where, ENGINE=f"django.db.backends.{backend}", **more)
    settings.configure(DATABASES={"default": default})
