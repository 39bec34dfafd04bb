"""Secure aggregation: each pair of sites shares a mask that one adds and the other subtracts.

This is the pairwise scheme of Bonawitz et al. (2017) without its recovery from drop-outs. A sum
that lacks one site's reply stays masked, which is what the privacy model asks for.
"""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import BaseModel, ConfigDict, Field

from feddag.federation.codec import Codec

KEY_BYTES = 32
PublicKey = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Keys(BaseModel):
    """A site's two public X25519 keys, in hexadecimal."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    identity: PublicKey
    """Lasts as long as the site. Its partners know it by this key, whatever the hub calls it."""
    run: PublicKey
    """Drawn for one run, so that no two runs share a mask."""


def derive(secret: bytes, purpose: bytes) -> bytes:
    """Return an independent key for each `purpose`."""
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=b"feddag " + purpose).derive(secret)


def public_key(private: bytes) -> str:
    return X25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw().hex()


def fingerprint(identity: str) -> str:
    """A short form of an identity key, for people to compare."""
    return hashlib.sha256(bytes.fromhex(identity)).hexdigest()[:32]


class Masker:
    """One site's masks in one run."""

    def __init__(self, identity: bytes, run: bytes, members: Sequence[Keys]) -> None:
        """Take the site's two private keys, and the public keys of all sites, its own included."""
        own = members.index(Keys(identity=public_key(identity), run=public_key(run)))
        everyone = hashlib.sha256("".join(m.identity + m.run for m in members).encode()).digest()
        self._pairs = [
            (
                1 if own < position else -1,
                derive(_agree(identity, partner.identity) + _agree(run, partner.run), everyone),
            )
            for position, partner in enumerate(members)
            if position != own
        ]

    def mask(self, payload: bytes, codec: Codec, question: bytes) -> bytes:
        """Hide `payload`. The caller must never mask two payloads under one `question`."""
        zeros = bytes(len(payload))

        def streams(side: int) -> Iterator[bytes]:
            for key in (derive(key, question) for sign, key in self._pairs if sign == side):
                # Each key makes one stream only, so the nonce can stay zero.
                yield Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor().update(zeros)

        return codec.total(chain([payload], streams(1)), streams(-1))


def _agree(private: bytes, public: str) -> bytes:
    partner = X25519PublicKey.from_public_bytes(bytes.fromhex(public))
    return X25519PrivateKey.from_private_bytes(private).exchange(partner)
