"""What an analysis that gives a table hands back."""

from pydantic import BaseModel, ConfigDict


class Output(BaseModel):
    """Each analysis adds its own fields. They are stored in result.json, under `output`."""

    model_config = ConfigDict(frozen=True)

    assumptions: tuple[str, ...] = ()
