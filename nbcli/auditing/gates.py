"""Limits on the PSI, which fail a job."""

from typing import Any

from nbcli.auditing.drift import Drift
from nbcli.evaluation.gates import gates
from nbcli.settings import Settings
from nbcli.support.errors import UsageError, listed, shown


def psi_limits(settings: Settings, from_flag: bool) -> list[float]:
    """Read the limits on PSI from `fail_over`. A spec may also hold gates for other commands."""
    found = []
    for text in settings.fail_over:
        name, _, number = text.partition("=")
        if name.strip().lower() == "psi":
            found += [
                g.threshold for g in gates(Settings(fail_over=(f"log_loss={number}",)), False)
            ]
        elif from_flag:
            raise UsageError(
                f"--fail-over: drift has no metric {shown(name)}.",
                hint="Give a limit on psi, such as psi=0.25. nbcli evaluate has the other metrics.",
            )
    return found


def gate_records(psi_limits: list[float], drift: Drift) -> list[dict[str, Any]]:
    """Hold each limit against the highest PSI, in plain values."""
    highest = max((shift.psi for shift in drift.gated), default=0.0)
    return [
        {"metric": "psi", "limit": limit, "value": highest, "passed": highest <= limit}
        for limit in psi_limits
    ]


def failures(psi_limits: list[float], drift: Drift) -> list[str]:
    """Name what is over each limit that is not met."""
    messages = []
    for limit in psi_limits:
        if over := [shift for shift in drift.gated if shift.psi > limit]:
            named = [
                f"{'the predictions' if shift is drift.prediction else shown(shift.name)} "
                f"({shift.psi:.3g})"
                for shift in over
            ]
            is_chance = not any(shift.beyond_chance for shift in over)
            caveat = ", though chance can give that with so few rows" * is_chance
            messages.append(f"psi is over {limit:g} for {listed(named, 6)}{caveat}")
    return messages
