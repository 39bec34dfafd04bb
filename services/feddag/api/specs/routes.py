"""`/specs`, `/columns`, and what a run asked."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field

from feddag.api.access.callers import Researcher, Viewer
from feddag.api.plane import ControlPlane, Id, Plane
from feddag.api.problems import Fault, documented, faults
from feddag.api.runs.lifecycle import find
from feddag.api.runs.reading import read_files
from feddag.api.runs.submission import EXAMPLES, read_submission, site_mistakes, site_names
from feddag.api.specs import files
from feddag.api.specs.columns import KnownColumns, known_columns
from feddag.api.specs.doubts import doubts_about
from feddag.api.specs.question import question_of
from feddag.diagrams import learned_diagram
from feddag.result import Result
from feddag.spec.mistakes import SpecError, refuse
from feddag.tables.limits import MAX_SITES

router = APIRouter(prefix="/v1", tags=["specs"])
Spec = Annotated[dict[str, Any], Body(openapi_examples=EXAMPLES)]


class QuestionInWords(BaseModel):
    question: list[str] = Field(examples=[["What is the effect of dose on died?"]])


class SpecCheck(QuestionInWords):
    mistakes: list[Fault] = Field(description="If there is one, `question` is empty.")
    doubts: list[str] = Field(
        [], description="What does not fit `GET /columns`. It does not stop the run."
    )


class SpecKeys(BaseModel):
    keys: dict[str, Any] = Field(description="A whole number above 2^53 comes as text.")


class Toml(BaseModel):
    toml: str = Field(examples=['tiers = [["age"], ["*"]]'])


@router.post("/specs/check")
def check_spec(_: Researcher, plane: Plane, keys: Spec) -> SpecCheck:
    """The mistakes for which `POST /v1/runs` would refuse a spec. Nothing is queued."""
    try:
        spec, registered = read_submission(keys, plane), site_names(plane)
        refuse(site_mistakes(spec.given(), registered))
    except SpecError as error:
        return SpecCheck(question=[], mistakes=faults(error))
    asked = spec.sites or registered
    doubts = doubts_about(spec, asked, known_columns(plane.database, asked))
    return SpecCheck(question=question_of(spec.given()), mistakes=[], doubts=doubts)


@router.post("/specs/from-toml")
def read_spec_file(_: Researcher, file: Toml) -> SpecKeys:
    """The keys in the text of a TOML file, unchecked."""
    return SpecKeys(keys=files.read_keys(file.toml))


@router.post("/specs/to-toml")
def write_spec_file(_: Researcher, keys: Spec) -> Toml:
    """The text of a file for `--config`."""
    return Toml(toml=files.write_keys(keys))


@router.get("/columns")
def list_columns(
    _: Viewer, plane: Plane, site: Annotated[list[str] | None, Query(max_length=MAX_SITES)] = None
) -> KnownColumns:
    """What a run of `describe` found at these sites, or at all. No site is asked."""
    return known_columns(plane.database, site or site_names(plane))


@router.get("/runs/{run_id}/keys", responses=documented(404))
def show_keys(_: Viewer, plane: Plane, run_id: Id) -> SpecKeys:
    """The keys that the run was given, without defaults: the start of a changed copy."""
    return SpecKeys(keys=files.portable(_given(plane, run_id)))


@router.get("/runs/{run_id}/question", responses=documented(404))
def show_question(_: Viewer, plane: Plane, run_id: Id) -> QuestionInWords:
    """What the run was asked, in words."""
    return QuestionInWords(question=question_of(_given(plane, run_id)))


@router.get("/runs/{run_id}/diagram", responses=documented(404, 409))
def show_diagram(_: Viewer, plane: Plane, run_id: Id) -> SpecKeys:
    """The run's graph as `dag`, with its knowledge: what `dag-path` reads from a result folder."""
    stored = read_files(plane.database, run_id, "W_final.npy", "result.json", "rounds.csv")
    return SpecKeys(keys=learned_diagram(Result.from_files(stored)))


def _given(plane: ControlPlane, run_id: str) -> dict[str, Any]:
    with plane.database.read() as session:
        return find(session, run_id).request
