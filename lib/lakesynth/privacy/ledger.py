"""What has been spent on each source. One file for each charge, so that runs side by side lose none."""

from dataclasses import dataclass
from datetime import UTC, datetime

from lakesynth.digest import digest
from lakesynth.errors import InputError
from lakesynth.storage import Location

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Ledger:
    root: Location
    source: str

    @property
    def _folder(self) -> Location:
        return self.root / digest(self.source)[:24]

    def spent(self) -> tuple[float, float]:
        """Epsilon and delta, each summed: that holds even when a run's budget was chosen after seeing earlier ones."""
        entries = []
        for file in self._folder.children():
            try:
                if not file.name.startswith("."):
                    entry = file.read_json()
                    entries.append((float(entry["epsilon"]), float(entry["delta"])))
            except FileNotFoundError:  # a refused run took its charge back
                continue
            except (ValueError, KeyError, TypeError):
                raise InputError(f"The ledger's entry {file} is damaged. Restore it from a backup.") from None
        return sum(epsilon for epsilon, _ in entries), sum(delta for _, delta in entries)

    def charge(self, run: str, epsilon: float, delta: float, total: float | None) -> None:
        """Record a run's spending, once however often it is retried, or refuse it."""
        file = self._folder / f"{run}.json"
        if file.exists():
            return
        entry = {"format_version": FORMAT_VERSION, "source": self.source, "epsilon": epsilon, "delta": delta}
        file.write_json(entry | {"charged_at": datetime.now(UTC).isoformat()})
        # Written first and checked after, so that two runs at once cannot both take the last of the budget.
        if total is not None and (spent := self.spent()[0]) > total + 1e-9:
            file.delete()
            raise InputError(
                f"Earlier runs have spent epsilon {spent - epsilon:g} on {self.source}, so {epsilon:g} more would pass "
                f"privacy.total_epsilon of {total:g}. Sample again from an existing model, which costs nothing."
            )
