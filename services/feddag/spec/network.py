"""Keys of a run across real sites."""

from collections.abc import Iterator

from feddag.spec.keys import Keys, key
from feddag.spec.mistakes import Mistake, mistake

WEEK = 7 * 24 * 3600


class NetworkKeys(Keys):
    sites: tuple[str, ...] | None = key(None, "The sites to ask; all of them by default.")
    min_sites: int | None = key(
        None, "Begin with this many sites if the others are absent or refuse.", ge=1
    )
    site_timeout: float = key(
        300.0, "Seconds to wait for a site that is offline, before failing.", gt=0, le=WEEK
    )
    round_timeout: float = key(3600.0, "Seconds that a site has for one answer.", ge=1, le=WEEK)
    secure_aggregation: bool = key(
        True, "Mask each site's replies. Only a site whose policy allows it answers without."
    )

    def contradictions(self) -> Iterator[Mistake]:
        yield from super().contradictions()
        if self.sites and (self.min_sites or 0) > (asked := len(set(self.sites))):
            yield too_few_sites(self.min_sites, asked)


def too_few_sites(wanted: int | None, asked: int) -> Mistake:
    return mistake("min-sites", f"key 'min-sites' is {wanted}, but the run has {asked} sites")
