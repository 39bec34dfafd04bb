"""Keys of a run across real sites."""

from feddag.spec.keys import Keys, key


class NetworkKeys(Keys):
    sites: tuple[str, ...] | None = key(None, "The sites to ask; all of them by default.")
    min_sites: int | None = key(None, "Begin with this many sites if others are absent.", ge=1)
