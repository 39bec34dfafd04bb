"""Keys that apply the values found by `feddag tune`."""

from feddag.spec.keys import Keys, key

STUDY_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$"  # it also names files


class StudyKeys(Keys):
    study_name: str | None = key(
        None, "A study whose best values fill the keys left unset.", path=True, pattern=STUDY_NAME
    )
    study_trial: int | None = key(
        None, "The study's trial to use in place of its best.", path=True, ge=0
    )
    use_study: bool = key(True, "False ignores any study.", path=True)
