"""A run belongs to a token and not to its name, and counts how often it was restarted."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade():
    op.add_column("runs", sa.Column("owner_id", sa.Text))
    op.add_column("runs", sa.Column("restarts", sa.Integer, nullable=False, server_default="0"))
    # A name has had one token at a time: the run's is the last that was made before it.
    op.execute(
        """
        UPDATE runs SET owner_id = (
            SELECT tokens.id FROM tokens
            WHERE tokens.name = runs.owner AND tokens.created_at <= runs.created_at
            ORDER BY tokens.number DESC LIMIT 1
        )
        """
    )
    op.execute(
        """
        UPDATE runs SET idempotency_key = NULL
        WHERE owner_id IN (SELECT id FROM tokens WHERE revoked_at IS NOT NULL)
        """
    )
