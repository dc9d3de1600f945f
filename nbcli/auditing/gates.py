"""Limits on the PSI, which fail a job."""

from dataclasses import replace

from nbcli.auditing.drift import Drift
from nbcli.evaluation.gates import DRIFT_METRIC, Gate, written_gates
from nbcli.settings import Settings
from nbcli.support.errors import SpecError, UsageError, listed, shown


def psi_gates(settings: Settings, from_flag: bool) -> list[Gate]:
    """Read the gates on PSI. A spec may hold gates for other commands too, and a flag may not."""
    try:
        written = written_gates(settings)
    except SpecError as error:
        kind = UsageError if from_flag else SpecError
        raise kind(error.message, "Give a limit on psi, such as psi=0.25.") from None
    others = [gate.metric for gate in written if gate.metric.lower() != DRIFT_METRIC]
    if from_flag and others:
        raise UsageError(
            f"--fail-over: drift has no metric {shown(others[0])}.",
            hint="Give a limit on psi, such as psi=0.25. nbcli evaluate has the other metrics.",
        )
    return [replace(gate, metric=DRIFT_METRIC) for gate in written if gate.metric not in others]


def judge(gate: Gate, drift: Drift) -> Gate:
    """Hold the highest PSI against a gate. A failure names all that is over the limit."""
    verdict = gate.judged(drift.gated[0].psi)
    if not verdict.failure:
        return verdict
    over = [shift for shift in drift.gated if shift.psi > gate.limit]
    named = [
        f"{'the predictions' if shift is drift.prediction else shown(shift.name)} ({shift.psi:.3g})"
        for shift in over
    ]
    failure = f"psi is over {gate.limit:g} for {listed(named, 6)}"
    if not any(shift.beyond_chance for shift in over):
        failure += ", though chance can give that with so few rows"
    return replace(verdict, failure=failure)
