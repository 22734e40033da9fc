"""Label selectors and node selectors."""

from collections.abc import Mapping

from zonewatch.kube.objects.meta import (
    ApiStruct,
)


class Requirement(ApiStruct):
    key: str
    operator: str
    values: list[str] | None = None


class Selector(ApiStruct):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Requirement] | None = None


class NodeTerm(ApiStruct):
    match_expressions: list[Requirement] | None = None
    match_fields: list[Requirement] | None = None


class NodeSelector(ApiStruct):
    node_selector_terms: list[NodeTerm] | None = None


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
    expressions = selector.match_expressions
    return not expressions or all(holds(one, labels.get(one.key)) for one in expressions)
