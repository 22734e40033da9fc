"""Label selectors, and an index that answers them without walking every pod."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from zonewatch.detectors.workloads.objects import Requirement, Selector
from zonewatch.detectors.workloads.pods import Pod


def holds(requirement: Requirement, value: str | None) -> bool:
    values = requirement.values or []
    match requirement.operator:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt":
            try:
                difference = int(value or "") - int(values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if requirement.operator == "Gt" else difference < 0
    return False


def selects(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    """An empty selector selects everything, an absent one nothing."""
    if selector is None or not (selector.match_labels or {}).items() <= labels.items():
        return False
    return all(holds(one, labels.get(one.key)) for one in selector.match_expressions or ())


class PodIndex:
    def __init__(self, pods: Iterable[Pod]) -> None:
        # Replicas share one dict of labels, so they are indexed and matched as one group.
        groups: dict[tuple[str, int], list[Pod]] = defaultdict(list)
        for pod in pods:
            groups[pod.namespace, id(pod.labels)].append(pod)
        self._groups: dict[tuple[str, ...], list[list[Pod]]] = defaultdict(list)
        for (namespace, _), group in groups.items():
            self._groups[namespace,].append(group)
            for key, value in group[0].labels.items():
                self._groups[namespace, key, value].append(group)

    def select(self, namespace: str, selector: Selector | None) -> list[Pod]:
        if selector is None:
            return []
        pairs = list((selector.match_labels or {}).items())
        for one in selector.match_expressions or ():
            if one.operator == "In" and one.values and len(one.values) == 1:
                pairs.append((one.key, one.values[0]))
        choices = [self._groups.get((namespace, *pair), []) for pair in [(), *pairs]]
        groups = min(choices, key=len)
        return [pod for group in groups if selects(selector, group[0].labels) for pod in group]
