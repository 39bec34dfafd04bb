"""States that pass, such as an absent site, are told while they last and not afterwards."""

from tests.api.hub import training_round


def test_a_state_lasts_until_the_next_word_on_it_or_the_next_round(hub, result_files):
    store = hub.begin()
    for subject, text in [("a", "a is away"), ("a", "a is away"), ("b", "b is away")]:
        store.passing(subject, text)
    store.notice("'ward' is left out")
    store.passing("a", "a is back")
    assert sorted(hub.run(store.key)["passing"]) == ["a is back", "b is away"]
    store.round(training_round(1))
    assert hub.run(store.key)["passing"] == []
    store.passing("a", "a is away")
    assert hub.run(store.key)["passing"] == ["a is away"]

    store.succeed(result_files)
    run = hub.run(store.key)
    assert (run["notices"], run["passing"]) == (["'ward' is left out"], [])
    assert hub.get(f"/v1/runs/{store.key}/events").text.count("a is away") == 2
