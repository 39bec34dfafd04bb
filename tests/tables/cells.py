"""What a run makes of some tables, without the run."""

from feddag.tables.columns import ColumnSpec
from feddag.tables.encode import encode
from feddag.tables.profile import profile
from feddag.tables.read import read_table
from feddag.tables.schema import align


def agreed(*sources, exclude=(), **columns):
    """Return each variable's cells over all sites, a level as its label, and the notices."""
    declared = {name: ColumnSpec(**spec) for name, spec in columns.items()}
    tables = {f"site-{number}": read_table(source) for number, source in enumerate(sources)}
    profiles = {site: profile(table, declared, exclude) for site, table in tables.items()}
    schema = align(profiles, declared, exclude)
    cells = {variable.name: [] for variable in schema.variables}
    for table in tables.values():
        coded = encode(table, schema.variables, declared)
        for variable, values in zip(schema.variables, coded.tolist(), strict=True):
            cells[variable.name] += [
                None if x != x else variable.levels[int(x)] if variable.levels else x
                for x in values
            ]
    return cells, " ".join(schema.notices)
