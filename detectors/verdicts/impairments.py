"""Verdicts of loss and delay, which read the same for a link, a zone and a node."""

from typing import Any

from zonewatch.detectors import lifecycle
from zonewatch.detectors.mesh_observation import Impairment, Subject
from zonewatch.detectors.picture import SubjectStatus
from zonewatch.detectors.verdicts.context import Context, Verdict

_WAYS = {"outbound": "from", "inbound": "to", "both": "to and from"}


def quality_verdict(context: Context, subject: Subject, status: SubjectStatus) -> Verdict | None:
    """`degraded` while agents measure an impairment of the subject, and `recovering` at its end."""
    if impairment := context.trusted.impairments.get(subject):
        return _degraded(subject, impairment)
    if status.reason not in lifecycle.IMPAIRMENTS:
        return None
    if context.mesh is not None and not context.picture.mesh.has_measured:
        return Verdict(status.state, status.reason, status.message, status.since)
    what = "packet loss" if status.reason == lifecycle.PACKET_LOSS else "delay"
    message = f"agents no longer blame the {subject[0]} for {what}"
    evidence = ({"source": "probes"},)
    return Verdict(
        "recovering", lifecycle.QUALITY_RESTORED, message, context.now, evidence=evidence
    )


def _degraded(subject: Subject, impairment: Impairment) -> Verdict:
    name, *target = subject[1:]
    value, usual = impairment.value, impairment.usual
    quality: dict[str, Any] = {"direction": impairment.direction}
    way = f"from {name} to {target[0]}" if target else f"{_WAYS[impairment.direction]} {name}"
    if impairment.reason == lifecycle.PACKET_LOSS:
        message = f"{100 * value:.1f} % of packets {way} are lost; {100 * usual:.1f} % is usual"
        quality |= {"loss": round(value, 4), "usualLoss": round(usual, 4)}
    else:
        trip = f"a round trip takes {1e3 * value:.0f} ms; {1e3 * usual:.1f} ms is usual"
        message = f"packets {way} are delayed: {trip}"
        quality |= {"roundTripMs": round(1e3 * value, 1), "usualRoundTripMs": round(1e3 * usual, 1)}
    evidence = ({"source": "probes", "witnesses": impairment.witnesses, **quality},)
    details = {"quality": quality}
    return Verdict(
        "degraded", impairment.reason, message, impairment.since, "confirmed", evidence, details
    )
