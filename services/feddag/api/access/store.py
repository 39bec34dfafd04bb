"""Named tokens, kept as hashes, and the record of who did what."""

import hashlib
import secrets
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from feddag.api.database import Database
from feddag.api.paging import Listing
from feddag.api.problems import Problem
from feddag.api.tables import AuditRow, TokenRow, now

OPERATOR = "(operator)"
"""The actor of what is done on the host, without a token. No token can have this name."""
FIRST_ADMIN = "admin"
LIVE = TokenRow.revoked_at.is_(None)
FIND_CALLER = select(TokenRow.name, TokenRow.role).where(TokenRow.digest == bindparam("d"), LIVE)


class Role(StrEnum):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    RESEARCHER = "researcher"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class Caller(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)

    name: str = Field(pattern=r"^[\p{L}\p{N}][\p{L}\p{N} .@_-]{0,63}$", examples=["statistics"])
    role: Role


class Token(Caller):
    id: str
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


def identify(database: Database, secret: str) -> Caller | None:
    found = database.rows(FIND_CALLER, d=digest_of(secret))
    return Caller(name=found[0].name, role=found[0].role) if found else None


def issue(database: Database, actor: str, holder: Caller) -> IssuedToken:
    secret = new_secret()
    with database.write(alone=True) as session:
        if session.scalar(select(TokenRow.id).where(TokenRow.name == holder.name, LIVE)):
            raise Problem(409, f"a token named {holder.name!r} exists; revoke it first")
        row = _add(session, actor, holder, secret)
    return IssuedToken(**Token.model_validate(row).model_dump(), token=secret)


def install_first_admin(database: Database, secret: str) -> None:
    """Make `secret` the token named admin, in place of an earlier one. Revoked stays revoked."""
    with database.write(alone=True) as session:
        if session.scalar(select(TokenRow.id).where(TokenRow.digest == digest_of(secret))):
            return
        for row in session.scalars(select(TokenRow).where(TokenRow.name == FIRST_ADMIN, LIVE)):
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


def _add(session: Session, actor: str, holder: Caller, secret: str) -> TokenRow:
    row = TokenRow(name=holder.name, role=holder.role, digest=digest_of(secret), revoked_at=None)
    session.add(row)
    record(session, actor, "token.create", holder.name)
    return row


def _retire(session: Session, actor: str, row: TokenRow) -> None:
    row.revoked_at = now()
    record(session, actor, "token.revoke", row.name)
