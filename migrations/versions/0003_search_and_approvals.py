"""Runs can be searched, a site can await approval, and a passing state is no lasting notice."""

import re

import sqlalchemy as sa
from alembic import op

from feddag.names import name_key

revision = "0003"
down_revision = "0002"

PASSING = re.compile(r"Waiting up to \S+ s for site |Compiling the search for this machine")


def upgrade():
    op.add_column("runs", sa.Column("words", sa.Text, nullable=False, server_default=""))
    op.add_column("sites", sa.Column("approval_rule", sa.Text))
    op.add_column("sites", sa.Column("approval_asked_at", sa.DateTime(timezone=True)))

    database = op.get_bind()
    runs = sa.table("runs", *map(sa.column, ("id", "name", "owner", "strategy", "words")))
    for run in database.execute(runs.select()).all():
        words = name_key(f"{run.name or ''} {run.owner} {run.strategy}")
        database.execute(runs.update().where(runs.c.id == run.id).values(words=words))

    keys = map(sa.column, ("run_id", "event", "kind"))
    events = sa.table("events", *keys, sa.column("data", sa.JSON))
    for row in database.execute(events.select().where(events.c.kind == "notice")).all():
        if PASSING.match(row.data["text"]):
            same = events.c.run_id == row.run_id, events.c.event == row.event
            marked = row.data | {"passing": "earlier"}
            database.execute(events.update().where(*same).values(data=marked))
