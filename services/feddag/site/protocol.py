"""Every message between the hub and a site. A site can send nothing but a `Reply`.

A run goes: `Offer`, `Propose`, `Describe`, any number of `Ask`, `Close`. The first two release
nothing, so every site has accepted before any site says a word about its rows.
"""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from feddag.federation.interface import Consortium, SiteDescription
from feddag.federation.masking import Keys
from feddag.tables.limits import MAX_SITES
from feddag.version import __version__

# Releases that differ only in their patch number ask and answer alike.
VERSION = ".".join(__version__.split(".")[:2])
_FIRST_LINE = re.compile(rb"feddag (\d{1,4}\.\d{1,4})")

T = TypeVar("T")
Name = Annotated[str, Field(max_length=200)]


class VersionMismatch(ValueError):
    """The other side runs another release; the message is its version."""


class Frame(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Member(Frame):
    name: Name
    keys: Keys


class AboutRun(Frame):
    run: Name
    """Names the run over all its attempts, unlike Flower's run id."""


class Offer(AboutRun):
    kind: Literal["offer"] = "offer"
    spec: dict[str, Any]
    name: str = ""
    """What the spec's `at` calls this site. If empty, it goes by the name that it gives itself."""


class Propose(AboutRun):
    kind: Literal["propose"] = "propose"
    members: tuple[Member, ...] = Field(min_length=1, max_length=MAX_SITES)


class Describe(AboutRun):
    kind: Literal["describe"] = "describe"
    members: tuple[Member, ...] = Field(min_length=1, max_length=MAX_SITES)


class Ask(AboutRun):
    """Its body is a packed query."""

    kind: Literal["ask"] = "ask"
    number: int = Field(ge=1, lt=2**31)
    consortium: Consortium


class Close(AboutRun):
    kind: Literal["close"] = "close"
    resumable: bool


class Acceptance(Frame):
    kind: Literal["acceptance"] = "acceptance"
    keys: Keys
    name: Name = ""
    """What the site calls itself, for a hub that registered it without a name."""
    trial: bool = False
    """True where the rows were generated or split off as the run config says."""


class Agreed(Frame):
    kind: Literal["agreed"] = "agreed"


class Description(Frame):
    kind: Literal["description"] = "description"
    site: SiteDescription


class Term(Frame):
    """Its body is the site's masked term of the sum."""

    kind: Literal["term"] = "term"
    number: int


class Declined(Frame):
    kind: Literal["declined"] = "declined"
    rule: str = Field(pattern=r"^[a-z][a-z-]{0,39}$")


Request = Offer | Propose | Describe | Ask | Close
Reply = Acceptance | Agreed | Description | Term | Declined
REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])


def pack(frame: Request | Reply, body: bytes = b"") -> bytes:
    """A line with the version, a line of JSON, then the body."""
    return f"feddag {VERSION}\n{frame.model_dump_json()}\n".encode() + body


def unpack(payload: bytes, expected: TypeAdapter[T]) -> tuple[T, bytes]:
    """Undo `pack`, or raise `ValueError`."""
    first, header, body = payload.split(b"\n", 2)
    if not (version := _FIRST_LINE.fullmatch(first)):
        raise ValueError("not a FedDAG message")
    if version[1].decode() != VERSION:
        raise VersionMismatch(version[1].decode())
    return expected.validate_json(header), body
