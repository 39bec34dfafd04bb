"""The site's table and policy as they are on disk now. The table is read once per change."""

import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from feddag.errors import InputError, LimitError, Refusal
from feddag.site.fingerprints import TablePrint
from feddag.site.guard import permitted
from feddag.site.policy import Policy, read_policy
from feddag.tables.read import read_table
from feddag.tables.table import Table


@dataclass(frozen=True, eq=False)
class Holdings:
    policy: Policy
    table: Table
    """Only the columns that the policy permits."""

    @cached_property
    def print(self) -> TablePrint:
        return TablePrint.of(self.table)


class SiteFiles:
    def __init__(self, data_path: Path, policy_file: Path | None) -> None:
        self._data_path = data_path
        self._policy_file = policy_file
        self._lock = threading.Lock()
        self._held: tuple[tuple[int, ...], Holdings] | None = None

    def current(self) -> Holdings:
        """Raise `Refusal` if either file is unfit: a broken policy never means no policy."""
        try:
            policy = read_policy(self._policy_file)
        except InputError as error:
            raise Refusal("policy", str(error)) from None
        with self._lock:
            try:
                return self._load(policy)
            except OSError as error:
                raise Refusal("table", f"{self._data_path}: {error.strerror}") from None

    def _load(self, policy: Policy) -> Holdings:
        stamp = self._stamp()
        if not self._held or (self._held[0], self._held[1].policy) != (stamp, policy):
            self._held = None
            try:
                table = read_table(self._data_path)
            except InputError as error:
                rule = "limits" if isinstance(error, LimitError) else "table"
                raise Refusal(rule, str(error)) from None
            if self._stamp() != stamp:
                raise Refusal("table-changed", f"{self._data_path} is being written")
            self._held = stamp, Holdings(policy, permitted(policy, table))
        return self._held[1]

    def _stamp(self) -> tuple[int, ...]:
        status = self._data_path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
