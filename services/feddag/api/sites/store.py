"""The database's copy of the SuperLink's register, from which the register can be rebuilt."""

import logging
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from feddag.api.access.store import OPERATOR, record
from feddag.api.database import Database
from feddag.api.paging import Listing, Page, Window
from feddag.api.plane import ControlPlane
from feddag.api.problems import Problem
from feddag.api.schemas import NewSite, Site
from feddag.api.tables import SiteRow, now
from feddag.errors import InputError
from feddag.names import name_key
from feddag.server.control import HubRefusal, HubUnavailable, RegisteredNode
from feddag.site.keys import parse_public_line, public_line
from feddag.tables.limits import MAX_SITES

PRESENCE = timedelta(seconds=15)
LIVE = SiteRow.revoked_at.is_(None)
ONLINE = func.coalesce(SiteRow.online_until > bindparam("now", callable_=now), False)
SITES = Listing(Site, SiteRow.number, online=ONLINE)

logger = logging.getLogger(__name__)


def list_sites(database: Database, window: Window, revoked: bool = False) -> Page[Site]:
    return SITES.read(database, window) if revoked else SITES.read(database, window, LIVE)


def revoked_keys(database: Database) -> set[str]:
    return {row.public_key for row in database.rows(select(SiteRow.public_key).where(~LIVE))}


def register(plane: ControlPlane, actor: str, site: NewSite) -> Site:
    """Admit a site. Repeating a registration changes nothing."""
    key = public_line(parse_public_line(site.public_key))
    if not name_key(site.name):
        raise InputError("a site's name cannot be blank")
    # The lock is held over the call, so that `mirror` cannot adopt the node as a stranger's.
    with plane.database.write(alone=True) as session:
        if not _is_registered(session, site.name, key):
            node_id = plane.control.register(site.name, key)
            session.add(SiteRow(name=site.name, public_key=key, node_id=node_id))
            record(session, actor, "site.register", site.name)
    listed = list_sites(plane.database, Window(None, MAX_SITES)).items
    return next(site for site in listed if site.public_key == key)


def revoke(plane: ControlPlane, actor: str, site_id: str) -> None:
    with plane.database.write(alone=True) as session:
        if (row := session.scalar(select(SiteRow).where(SiteRow.id == site_id, LIVE))) is None:
            raise Problem(404, f"there is no site {site_id}")
        _retire(session, actor, row)
    # Otherwise `mirror` does it, before any other run starts.
    with suppress(HubUnavailable, HubRefusal):
        plane.control.unregister(row.node_id)


def mirror(plane: ControlPlane) -> None:
    """Make the database and the SuperLink agree, and note who is online."""
    nodes = {node.public_key: node for node in plane.control.nodes()}
    with plane.database.write(alone=True) as session:
        rows = {row.public_key: row for row in session.scalars(select(SiteRow))}
        for key in [key for key in nodes if key not in rows]:
            rows[key] = SiteRow(name=nodes[key].name, public_key=key, node_id=nodes[key].id)
            session.add(rows[key])
            record(session, OPERATOR, "site.register", nodes[key].name)
        for key, row in rows.items():
            try:
                _reconcile(plane, row, nodes.get(key))
            except HubRefusal as error:
                # Any other refusal may pass, and a revocation is for good.
                replaced = name_key(row.name) in {name_key(node.name) for node in nodes.values()}
                if key not in nodes and (replaced or "revoked" in str(error)):
                    _retire(session, OPERATOR, row)
                else:
                    logger.warning("site %r: %s", row.name, error)


def _retire(session: Session, actor: str, row: SiteRow) -> None:
    row.revoked_at = now()
    row.online_until = row.approval_rule = row.approval_asked_at = None
    record(session, actor, "site.revoke", row.name)


def _reconcile(plane: ControlPlane, row: SiteRow, node: RegisteredNode | None) -> None:
    if row.revoked_at:
        if node:
            plane.control.unregister(node.id)
        return
    if node is None or not node.online:
        row.online_until = None
    elif row.online_until is None or row.online_until - now() < PRESENCE * 2 / 3:
        row.last_seen_at, row.online_until = now(), now() + PRESENCE
    row.node_id = node.id if node else plane.control.register(row.name, row.public_key)


def _is_registered(session: Session, name: str, key: str) -> bool:
    """Whether this very site is registered. Raises where it clashes with another."""
    if holder := session.scalar(select(SiteRow).where(SiteRow.public_key == key)):
        if holder.revoked_at:
            raise Problem(409, "this key was revoked; the site must make a new one")
        if holder.name != name:
            raise Problem(409, f"this key belongs to the site {holder.name!r}")
        return True
    names = session.scalars(select(SiteRow.name).where(LIVE)).all()
    if name_key(name) in map(name_key, names):
        raise Problem(409, f"a site named {name!r} exists with another key; revoke it first")
    if len(names) >= MAX_SITES:
        raise Problem(409, f"a hub takes at most {MAX_SITES} sites")
    return False
