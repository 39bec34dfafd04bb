from pathlib import Path

from feddag.analyses.catalogue import QUERIES
from feddag.site.policy import Policy


def test_the_security_page_names_every_query_and_every_rule_of_the_policy():
    page = (Path(__file__).parents[2] / "docs" / "security.md").read_text()
    names = [*QUERIES, *(field.alias for field in Policy.model_fields.values())]
    assert [name for name in names if f"`{name}`" not in page] == []
