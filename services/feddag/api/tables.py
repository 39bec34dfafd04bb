"""The database's tables. A change here needs a migration."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

ID_PATTERN = "^[0-9a-f]{16}$"


def new_id() -> str:
    return secrets.token_hex(8)


def now() -> datetime:
    return datetime.now(UTC)


class SqliteMoment(TypeDecorator[datetime]):
    """SQLite forgets the time zone, which is always UTC."""

    impl = DateTime
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        datetime: DateTime(timezone=True).with_variant(SqliteMoment, "sqlite"),
        dict[str, Any]: JSON,
    }


class Listed:
    """Rows that are paged through in the order of their creation."""

    number: Mapped[int] = mapped_column(primary_key=True, sort_order=-2)
    id: Mapped[str] = mapped_column(unique=True, default=new_id, sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(default=now)


class OfRun:
    run_id: Mapped[str] = mapped_column(
        ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True, sort_order=-1
    )


class RunRow(Listed, Base):
    __tablename__ = "runs"
    __table_args__ = (
        UniqueConstraint("owner", "idempotency_key"),
        Index(None, "status", "number"),
    )

    name: Mapped[str | None]
    strategy: Mapped[str]
    words: Mapped[str] = mapped_column(server_default="", deferred=True)
    """The name, owner and strategy without their case, which SQL folds only for ASCII."""
    status: Mapped[str]
    owner: Mapped[str]
    owner_id: Mapped[str | None]
    """The token's id. Its name may pass to another person."""
    idempotency_key: Mapped[str | None]
    request: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    """The keys as they were submitted."""
    spec: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    attempt: Mapped[int] = mapped_column(default=0)
    restarts: Mapped[int] = mapped_column(server_default="0")
    """Attempts that began by themselves, since a user last queued the run."""
    flower_run_id: Mapped[str | None]
    queued_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    heard_at: Mapped[datetime | None]
    """The latest heartbeat of this attempt's ServerApp."""
    progressed_at: Mapped[datetime | None]
    """The latest round or change of status."""
    finished_at: Mapped[datetime | None] = mapped_column(index=True)
    rounds: Mapped[int] = mapped_column(default=0)
    bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    journal_bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    last_event: Mapped[int] = mapped_column(default=0)
    latest: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The latest value of each figure, so that a scrape reads no rounds."""
    edges: Mapped[int | None]
    stop_reason: Mapped[str | None]
    metrics: Mapped[dict[str, Any] | None]
    error: Mapped[str | None]


class RoundRow(OfRun, Base):
    __tablename__ = "rounds"

    round: Mapped[int] = mapped_column(primary_key=True)
    event: Mapped[int]
    """Rounds and events share one sequence per run."""
    created_at: Mapped[datetime] = mapped_column(default=now)
    phase: Mapped[str]
    h: Mapped[float | None]
    rho: Mapped[float | None]
    alpha: Mapped[float | None]
    loss: Mapped[float | None]
    score: Mapped[float | None]
    edges: Mapped[int | None]
    seconds: Mapped[float]
    bytes: Mapped[int] = mapped_column(BigInteger)


class EventRow(OfRun, Base):
    __tablename__ = "events"

    event: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[str]
    data: Mapped[dict[str, Any]]


class FileRow(OfRun, Base):
    __tablename__ = "files"

    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class JournalRow(OfRun, Base):
    __tablename__ = "journal"

    number: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str]
    total: Mapped[bytes]


class ClaimRow(OfRun, Base):
    """The credential of the one ServerApp that may report on a run's current attempt."""

    __tablename__ = "claims"

    digest: Mapped[str]


class TokenRow(Listed, Base):
    __tablename__ = "tokens"

    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[datetime | None]


class SiteRow(Listed, Base):
    __tablename__ = "sites"

    name: Mapped[str]
    public_key: Mapped[str] = mapped_column(unique=True)
    node_id: Mapped[str]
    last_seen_at: Mapped[datetime | None]
    online_until: Mapped[datetime | None]
    """Presence lapses by itself when no replica reaches the SuperLink."""
    revoked_at: Mapped[datetime | None]
    approval_rule: Mapped[str | None]
    """The rule by which it refused the last run that it judged, if its operator can approve."""
    approval_asked_at: Mapped[datetime | None]


class AuditRow(Listed, Base):
    __tablename__ = "audit"

    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
