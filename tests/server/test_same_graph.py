"""Without noise, real processes with TLS and node keys give the graph of one process."""

import shutil

import pytest

from feddag.flower.envelope import CHUNK_BYTES
from feddag.server.stack import LocalStack
from tests.sites import audit_entries
from tests.stacks import Study, approve, assert_as_in_one_process, join, simulate

pytestmark = pytest.mark.slow


def test_on_the_heart_hospitals_then_sachs_then_ten_simulated_sites(tmp_path, shared_data):
    # The studies share their nodes, since starting one costs more than a study does.
    files = [tmp_path / f"site-{number}.csv" for number in range(1, 11)]
    studies = [
        sorted((shared_data / "heart-disease").glob("*.csv")),
        sorted((shared_data / "sachs").glob("*.csv")),
        None,
    ]
    with LocalStack(tmp_path / "stack") as stack:
        for sources in studies:
            earlier = list(stack.sites)
            taking_part = files[: len(sources or files)]
            if sources:
                for source, path in zip(sources, taking_part, strict=True):
                    shutil.copyfile(source, path)
            else:
                simulate(files, num_nodes=8, num_samples=200)
            join(stack, taking_part[len(earlier) :])
            study = Study(stack, exact=True)
            if earlier:
                assert study.failure().count("'partners-changed'") == len(earlier)
                for name in earlier:
                    approve(stack, name)
                study = Study(stack, exact=True)
            result = study.result()
            assert [site.name for site in result.summary.sites] == stack.sites
            assert_as_in_one_process(result, taking_part)
        assert len(stack.sites) == 10
        events = [entry.event for entry in audit_entries(stack.site_folder("site-1"))]
        assert "repeat" not in events
        # Only the refused runs, which could be resumed, have left state behind.
        assert len(list(stack.site_folder("site-1").glob("runs/*"))) == 2


def test_replies_that_travel_in_several_parts(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    simulate(files, num_nodes=1100, graph_degree=0.1, num_samples=1700)
    with LocalStack(tmp_path / "stack") as stack:
        join(stack, files)
        result = Study(stack, exact=True, form="linear").result()
        sizes = [entry.reply_bytes for entry in audit_entries(stack.site_folder("a"))]
    assert max(sizes) > CHUNK_BYTES
    assert_as_in_one_process(result, files, form="linear")
