"""The ClientApp for a stock `flower-supernode`, and for Flower's simulation.

It answers through the same `Responder` as `feddag site run`, so the policy, the masks and the
audit log all apply. Unlike that node, a stock one runs whatever app the hub sends it.
"""

import hashlib
import logging
import os
from functools import lru_cache
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from feddag.errors import InputError, Refusal
from feddag.flower.envelope import unwrap, wrap
from feddag.flower.run_config import RunConfig, Scalar
from feddag.site.guard import permitted
from feddag.site.holdings import Holdings, SiteFiles
from feddag.site.policy import Policy, read_policy
from feddag.site.protocol import Declined, pack
from feddag.site.responder import Responder, rule_for
from feddag.site.settings import SiteSettings

log = logging.getLogger(__name__)
app = ClientApp()


@app.query()
def respond(message: Message, context: Context) -> Message:
    try:
        reply = _responder(context).respond(unwrap(message.content.values()))
    except Exception as error:  # Flower would send its text to the hub
        log.warning("%s", error, exc_info=not isinstance(error, InputError))
        reply = pack(Declined(rule=rule_for(error)))
    return Message(wrap(reply, context.node_id), reply_to=message)


def _responder(context: Context) -> Responder:
    settings = SiteSettings()
    if settings.data_path:
        folder = settings.site_dir
        if "site_dir" not in settings.model_fields_set:
            # Several stock nodes may share a home folder, but sites must not share a secret.
            path = os.fsencode(settings.table_path().absolute())
            folder = folder.with_name(f"site-{hashlib.sha256(path).hexdigest()[:12]}")
        files = SiteFiles(settings.table_path(), settings.policy_file)
        return Responder(folder, files.current, settings.site_name)
    if "partition-id" not in context.node_config:
        raise Refusal("no-data", "set FEDERATED_DATA_PATH, or the node config's 'partition-id'")
    return _trial_site(
        settings.site_dir.with_name("trials"),
        settings.policy_file,
        tuple(context.run_config.items()),
        int(context.node_config["partition-id"]),
        int(context.node_config.get("num-partitions", 2)),
    )


@lru_cache(maxsize=16)  # a worker of the simulation serves several nodes, round after round
def _trial_site(
    parent: Path,
    policy_file: Path | None,
    config: tuple[tuple[str, Scalar], ...],
    index: int,
    nodes: int,
) -> Responder:
    from feddag.flower.trial import trial_inputs

    try:
        inputs = trial_inputs(RunConfig.read(dict(config)).spec(), nodes)
    except InputError as error:
        raise Refusal("table", str(error)) from None
    tables = inputs.tables
    if index >= len(tables):
        raise Refusal("spare", f"the run has only {len(tables)} sites")
    # One person owns all these rows.
    partners = min(len(tables), Policy().min_partners)
    policy = Policy(approve_changes=True, allow_exact=True, min_partners=partners)
    if policy_file:
        policy = read_policy(policy_file)
    holdings = Holdings(policy, permitted(policy, tables[index]))
    declared = {"columns": inputs.spec.given().get("columns", {})}
    return Responder(parent / str(index), lambda: holdings, tables[index].name, declared)
