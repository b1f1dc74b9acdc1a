"""What a command did, for its closing lines."""

from dataclasses import dataclass, field


@dataclass
class Summary:
    headline: str
    rows: int = 0
    action: str = ""  # of a refresh: nothing, resample or refit
    verdict: str | None = None
    report: str | None = None
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage

    def __str__(self) -> str:
        lines = [self.headline, *self.notes]
        if self.report:
            lines.append(f"Verdict: {self.verdict}. Report: {self.report}")
        if self.seconds:
            lines.append("Time: " + ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in self.seconds.items()))
        return "\n".join(lines)
