"""Named tokens, kept as hashes, and the record of who did what."""

import hashlib
import re
import secrets
import unicodedata
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from feddag.api.database import Database
from feddag.api.paging import Listing, Page, Window
from feddag.api.problems import Problem
from feddag.api.tables import AuditRow, RunRow, TokenRow, now
from feddag.names import name_key

OPERATOR = "(operator)"
"""The actor of what is done on the host, without a token. No token can have this name."""
FIRST_ADMIN = "admin"
LIVE = TokenRow.revoked_at.is_(None)
FIND_CALLER = select(TokenRow.id, TokenRow.name, TokenRow.role).where(
    TokenRow.digest == bindparam("d"), LIVE
)
LONGEST_NAME = 64
# Unicode's default ignorable characters that some spelling needs: joiners, variation selectors,
# Hangul fillers and Khmer's inherent vowels. They show as nothing, so they make no name another.
UNSEEN = re.compile(
    "[\u200c\u200d\u034f\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef"
    "\u115f\u1160\u3164\uffa0\u17b4\u17b5]"
)


class Role(StrEnum):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    RESEARCHER = "researcher"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class Caller(BaseModel):
    """Whom a new token is for."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(
        description=f"Up to {LONGEST_NAME} printable characters, the first a letter or a digit.",
        examples=["statistics"],
    )
    role: Role

    @field_validator("name")
    @classmethod
    def _tidy(cls, given: str) -> str:
        spaced = "".join(" " if unicodedata.category(c) == "Zs" else c for c in given)
        name = " ".join(filter(None, unicodedata.normalize("NFC", spaced).split(" ")))
        if not name[:1].isalnum() or UNSEEN.match(name):
            raise PydanticCustomError("name", "must begin with a letter or a digit")
        if len(name) > LONGEST_NAME:
            raise PydanticCustomError("name", f"must have at most {LONGEST_NAME} characters")
        if not UNSEEN.sub("", name).isprintable():
            raise PydanticCustomError("name", "must hold no line break or invisible character")
        return name


class Identity(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    role: Role


class Token(Identity):
    created_at: datetime
    revoked_at: datetime | None


class IssuedToken(Token):
    token: str = Field(description="Shown this once; only its hash is stored.")


class AuditEntry(BaseModel):
    created_at: datetime
    actor: str = Field(description="The token's name.")
    action: str = Field(examples=["run.submit"])
    subject: str = Field(description="A run's id, or the name of a site or token.")


TOKENS = Listing(Token, TokenRow.number)
AUDIT = Listing(AuditEntry, AuditRow.number, newest_first=True)


def new_secret() -> str:
    return f"feddag_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    """Secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def record(session: Session, actor: str, action: str, subject: str) -> None:
    session.add(AuditRow(actor=actor, action=action, subject=subject))


def list_audit(database: Database, window: Window, about: str | None) -> Page[AuditEntry]:
    only = [AuditRow.action.startswith(f"{about}.")] if about else []
    return AUDIT.read(database, window, *only)


def same_name(one: str, other: str) -> bool:
    """Whether a reader of the audit record would take them for one person."""
    return name_key(UNSEEN.sub("", one)) == name_key(UNSEEN.sub("", other))


def identify(database: Database, secret: str) -> Identity | None:
    found = database.rows(FIND_CALLER, d=digest_of(secret))
    return Identity.model_validate(found[0]) if found else None


def issue(database: Database, actor: str, holder: Caller) -> IssuedToken:
    secret = new_secret()
    with database.write(alone=True) as session:
        if taken := _named(session, holder.name):
            raise Problem(409, f"a token named {taken[0].name!r} exists; revoke it first")
        row = _add(session, actor, holder, secret)
    return IssuedToken(**Token.model_validate(row).model_dump(), token=secret)


def install_first_admin(database: Database, secret: str) -> None:
    """Make `secret` the token named admin, in place of an earlier one. Revoked stays revoked."""
    with database.write(alone=True) as session:
        if session.scalar(select(TokenRow.id).where(TokenRow.digest == digest_of(secret))):
            return
        for row in _named(session, FIRST_ADMIN):
            _retire(session, OPERATOR, row)
        _add(session, OPERATOR, Caller(name=FIRST_ADMIN, role=Role.ADMIN), secret)


def revoke(database: Database, actor: str, token_id: str) -> None:
    with database.write(alone=True) as session:
        row = session.scalar(select(TokenRow).where(TokenRow.id == token_id))
        if row is None:
            raise Problem(404, f"there is no token {token_id}")
        admins = session.scalars(select(TokenRow.id).where(TokenRow.role == Role.ADMIN, LIVE))
        if actor != OPERATOR and admins.all() == [token_id]:
            raise Problem(409, "this is the last admin token; create another first")
        if row.revoked_at is None:
            _retire(session, actor, row)


def live_tokens(database: Database) -> list[Token]:
    with database.read() as session:
        rows = session.scalars(select(TokenRow).where(LIVE).order_by(TokenRow.number))
        return [Token.model_validate(row) for row in rows]


def _named(session: Session, name: str) -> list[TokenRow]:
    live = session.scalars(select(TokenRow).where(LIVE))
    return [row for row in live if same_name(row.name, name)]


def _add(session: Session, actor: str, holder: Caller, secret: str) -> TokenRow:
    row = TokenRow(name=holder.name, role=holder.role, digest=digest_of(secret), revoked_at=None)
    session.add(row)
    record(session, actor, "token.create", holder.name)
    return row


def _retire(session: Session, actor: str, row: TokenRow) -> None:
    row.revoked_at = now()
    # It can repeat no request, and the next token of this name may choose the same keys.
    session.execute(update(RunRow).where(RunRow.owner_id == row.id).values(idempotency_key=None))
    record(session, actor, "token.revoke", row.name)
