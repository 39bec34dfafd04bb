"""Keys of the FedDAG strategies."""

from typing import Literal

from feddag.spec.keys import FEDDAG, Keys, key


class TrainingKeys(Keys):
    preset: Literal["default", "paper"] = key("default", "The training recipe.", strategies=FEDDAG)
