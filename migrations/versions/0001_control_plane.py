"""Runs with their rounds, events, files and journal; tokens, sites and the audit record."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

MOMENT = sa.DateTime(timezone=True)


def required(kind, *names):
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind, *names):
    return [sa.Column(name, kind) for name in names]


def create_listed(table, *columns):
    op.create_table(
        table,
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *required(MOMENT, "created_at"),
        *columns,
    )


def create_of_run(table, *columns):
    run = sa.ForeignKey("runs.id", ondelete="CASCADE")
    op.create_table(table, sa.Column("run_id", sa.Text, run, primary_key=True), *columns)


def upgrade():
    create_listed(
        "runs",
        *required(sa.Text, "strategy", "status", "owner"),
        *optional(sa.Text, "name", "idempotency_key", "flower_run_id", "stop_reason", "error"),
        *required(sa.JSON, "request", "spec", "latest"),
        *optional(sa.JSON, "metrics"),
        *required(MOMENT, "queued_at"),
        *optional(MOMENT, "started_at", "heard_at", "progressed_at", "finished_at"),
        *required(sa.Integer, "attempt", "rounds", "last_event"),
        *optional(sa.Integer, "edges"),
        *required(sa.BigInteger, "bytes", "journal_bytes"),
        sa.UniqueConstraint("owner", "idempotency_key"),
    )
    op.create_index("ix_runs_finished_at", "runs", ["finished_at"])
    op.create_index("ix_runs_status_number", "runs", ["status", "number"])
    create_of_run(
        "rounds",
        sa.Column("round", sa.Integer, primary_key=True),
        *required(sa.Integer, "event"),
        *required(MOMENT, "created_at"),
        *required(sa.Text, "phase"),
        *optional(sa.Double, "h", "rho", "alpha", "loss", "score"),
        *optional(sa.Integer, "edges"),
        *required(sa.Double, "seconds"),
        *required(sa.BigInteger, "bytes"),
    )
    create_of_run(
        "events",
        sa.Column("event", sa.Integer, primary_key=True),
        *required(MOMENT, "created_at"),
        *required(sa.Text, "kind"),
        *required(sa.JSON, "data"),
    )
    create_of_run(
        "files", sa.Column("name", sa.Text, primary_key=True), *required(sa.LargeBinary, "content")
    )
    create_of_run(
        "journal",
        sa.Column("number", sa.Integer, primary_key=True),
        *required(sa.Text, "digest"),
        *required(sa.LargeBinary, "total"),
    )
    create_of_run("claims", *required(sa.Text, "digest"))
    create_listed(
        "tokens",
        *required(sa.Text, "name", "role", "digest"),
        *optional(MOMENT, "revoked_at"),
        sa.UniqueConstraint("digest"),
    )
    create_listed(
        "sites",
        *required(sa.Text, "name", "public_key", "node_id"),
        *optional(MOMENT, "last_seen_at", "online_until", "revoked_at"),
        sa.UniqueConstraint("public_key"),
    )
    create_listed("audit", *required(sa.Text, "actor", "action", "subject"))
