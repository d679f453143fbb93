"""Encryption of what is stored and sent, with Fernet from the `cryptography` package."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from axil.core import extras
from axil.errors import Blocked, ConfigurationError

VARIABLE = "AXIL_ENCRYPTION_KEYS"
NO_KEY = f"it is encrypted with a key that is not in encryption_keys= or {VARIABLE}"
_SHORTEST = 32
_FERNET_KEY = re.compile(rb"[\w-]{43}=")
_TOKEN_START = b"gAAAAA"
"""How every Fernet token begins, and no journal record or JSON text does."""


def is_encrypted(data: bytes) -> bool:
    return data.startswith(_TOKEN_START)


class Cipher:
    """Encrypts with the first key, and decrypts with any. Data that is not encrypted is kept."""

    def __init__(self, keys: Iterable[str | bytes] | None = None) -> None:
        if keys is None:
            keys = [key for key in os.environ.get(VARIABLE, "").split(",") if key.strip()]
        elif isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
            raise ConfigurationError("encryption_keys takes a list, with the newest key first.")
        secrets = [_fernet_key(key, number) for number, key in enumerate(keys, 1)]
        self._fernet = None
        if secrets:
            self._module = extras.load("cryptography.fernet", "crypto")
            self._fernet = self._module.MultiFernet(map(self._module.Fernet, secrets))

    def __bool__(self) -> bool:
        return self._fernet is not None

    def encrypt(self, data: bytes) -> bytes:
        return data if self._fernet is None else bytes(self._fernet.encrypt(data))

    def decrypt(self, data: bytes) -> bytes:
        """Raises `Blocked` without the right key."""
        if not is_encrypted(data):
            return data
        if self._fernet is not None:
            with suppress(self._module.InvalidToken):
                return bytes(self._fernet.decrypt(data))
        raise Blocked(NO_KEY)


def _fernet_key(key: object, number: int) -> bytes:
    secret = key.encode() if isinstance(key, str) else key
    if isinstance(secret, bytes) and secret.isascii():
        secret = secret.strip()  # A key that is read from a file has its line ending.
    if not isinstance(secret, bytes) or len(secret) < _SHORTEST:
        raise ConfigurationError(
            f"Encryption key {number} is not a str or bytes of {_SHORTEST} or more characters. "
            "Make one with cryptography.fernet.Fernet.generate_key()."
        )
    if _FERNET_KEY.fullmatch(secret):
        return secret
    return base64.urlsafe_b64encode(hashlib.sha256(secret).digest())
