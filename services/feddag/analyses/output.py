"""What an analysis that gives a table hands back."""

from pydantic import BaseModel, ConfigDict


class Item(BaseModel):
    """A part of an output, such as a row of its table."""

    model_config = ConfigDict(frozen=True)


class Output(Item):
    """Each analysis adds its own fields. They are stored in result.json, under `output`."""

    assumptions: tuple[str, ...] = ()
