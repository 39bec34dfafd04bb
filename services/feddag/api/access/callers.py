"""The role that a route needs, as a type in its signature."""

import secrets
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import SecretStr

from feddag.api.access.store import Identity, Role, digest_of, identify
from feddag.api.plane import Plane
from feddag.api.problems import Problem

_scheme = HTTPBearer(auto_error=False, description="A token from `feddag token create`.")


async def _bearer(header: Annotated[HTTPAuthorizationCredentials | None, Depends(_scheme)]) -> str:
    return header.credentials if header else ""


Bearer = Annotated[str, Depends(_bearer)]


def unauthorized(detail: str) -> Problem:
    return Problem(401, detail, {"WWW-Authenticate": "Bearer"})


def is_secret(given: str, secret: SecretStr | None) -> bool:
    return secret is not None and secrets.compare_digest(
        digest_of(given), digest_of(secret.get_secret_value())
    )


def needs(role: Role) -> Callable[..., Identity]:
    def caller(plane: Plane, token: Bearer) -> Identity:
        if not token:
            raise unauthorized("send a token in the header 'Authorization: Bearer TOKEN'")
        if (found := identify(plane.database, token)) is None:
            raise unauthorized("the token is unknown or revoked")
        if not found.role.covers(role):
            raise Problem(403, f"this needs the role {role}; the token has {found.role}")
        return found

    return caller


Viewer = Annotated[Identity, Depends(needs(Role.VIEWER))]
Researcher = Annotated[Identity, Depends(needs(Role.RESEARCHER))]
Admin = Annotated[Identity, Depends(needs(Role.ADMIN))]
