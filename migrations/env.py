"""Alembic's entry point. `feddag migrate` hands it a connection inside a transaction.

Avoid batch operations on `runs`: on SQLite they drop the table, which cascades to its rounds.
"""

from alembic import context

from feddag.api.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
)
with context.begin_transaction():
    context.run_migrations()
