"""What the chart renders for a first install, for managed clusters, and for the examples."""

import msgspec
import pytest
import yaml

from tests.generated.manifests import CHART, helm, objects
from tests.servers.programs import REPOSITORY
from tests.unit.deploy.test_chart import (
    GATE,
    ON,
    agent,
    controller,
    rendered,
    settings_keys,
    settings_text,
)
from zonewatch.config.loading import settings_from_text
from zonewatch.kube.objects.pods import Pod
from zonewatch.kube.objects.well_known import EVICTABLE_VOLUMES

EXAMPLES = REPOSITORY / "deploy/examples"
GKE = "--api-versions=networking.gke.io/v1"
AUTOPILOT = f"{GKE},auto.gke.io/v1"


def settings_of(chart):
    return settings_from_text(settings_text(chart), "the chart", {})


def test_the_slack_url_joins_the_other_webhooks_and_stays_secret():
    url = "https://hooks.test/T0KEN"
    own = {"sinks": {"webhooks": [{"url": "https://ops.test"}]}}
    hooks = dict(settings_of(rendered({"slackUrl": url, "settings": own})).sinks.named_webhooks())
    assert list(hooks) == ["webhook", "slack"]
    assert (hooks["slack"].format, hooks["slack"].url.get_secret_value()) == ("slack", url)
    alone = rendered({"slackUrl": url})
    assert "T0KEN" not in str(list(alone.values()))
    assert settings_keys(controller(alone)) != settings_keys(controller(rendered({})))


@pytest.mark.parametrize(
    ("own", "listed"), [({}, "state,tmp"), ({EVICTABLE_VOLUMES: "envoy, tmp"}, "state,tmp,envoy")]
)
def test_a_controller_holds_up_no_drain_and_no_drill(own, listed):
    template = controller(rendered({"podAnnotations": {"team": "ops", **own}}))
    template["metadata"]["name"] = "zonewatch"
    assert not msgspec.convert(template, Pod).has_empty_dir
    assert template["metadata"]["annotations"]["team"] == "ops"
    assert template["metadata"]["annotations"][EVICTABLE_VOLUMES] == listed


def test_the_notes_say_what_is_on_and_what_comes_next():
    def notes(values):
        text = helm("install", "zonewatch", CHART, "--dry-run=client", values=values).stdout
        return " ".join(text.partition("\nNOTES:")[2].split())

    bare = notes({})
    assert " off agents " in bare and "give the alerts a destination" in bare
    full = notes({"slackUrl": "https://hooks.test/T0KEN", "settings": {"agents": ON}})
    assert " on agents " in full and " off gate " in full and "doctor --test-alert" in full
    assert "Alerts go to slack." in full and "T0KEN" not in full


def test_autopilot_gets_no_host_path_and_no_root():
    pod = agent(rendered({"settings": {"agents": ON}}, AUTOPILOT))["spec"]
    assert "hostPath" not in str(pod["volumes"]) and pod["securityContext"]["runAsNonRoot"]
    for settings, platform in (({"agents": ON}, GKE), (GATE, AUTOPILOT)):
        assert "hostPath" in str(agent(rendered({"settings": settings}, platform))["spec"])


def test_gke_gets_flow_schemas_only_for_a_level_of_the_users():
    def levels(values):
        schemas = [one for (kind, _), one in rendered(values, GKE).items() if kind == "FlowSchema"]
        return {one["spec"]["priorityLevelConfiguration"]["name"] for one in schemas}

    assert not levels({})
    assert levels({"flowSchema": {"priorityLevel": "mine"}}) == {"mine"}


def test_on_the_host_network_no_port_is_open_without_a_token():
    chart = rendered(yaml.safe_load((EXAMPLES / "eks-overlay-values.yaml").read_text()))
    assert controller(chart)["spec"]["hostNetwork"]
    assert settings_of(chart).web.local_port is None


@pytest.mark.parametrize("name", ["argocd.yaml", "flux.yaml"])
def test_the_chart_takes_the_values_of_the_gitops_examples(name):
    spec = objects((EXAMPLES / name).read_text())[-1]["spec"]
    chart = rendered(spec.get("values") or spec["source"]["helm"]["valuesObject"])
    assert settings_of(chart).actions.taint.enabled
    assert (("Job", "zonewatch-uninstall") in chart) == (name == "argocd.yaml")


@pytest.mark.parametrize(
    ("values", "flags", "port"),
    [
        ({}, [GKE], 10250),
        ({}, ["--api-versions=vpcresources.k8s.aws/v1beta1"], 8443),
        ({"hostNetwork": True}, [], 8443),
        ({"settings": GATE | {"gate": ON | {"admission": {"port": 9443}}}}, [], 9443),
    ],
)
def test_the_webhook_takes_the_kubelets_port_where_that_is_free(values, flags, port):
    chart = rendered({"settings": GATE, "networkPolicy": ON} | values, *flags)
    [container] = controller(chart)["spec"]["containers"]
    assert {"name": "admission", "containerPort": port} in container["ports"]
    assert {"name": "ZONEWATCH_GATE__ADMISSION__PORT", "value": str(port)} in container["env"]
    assert {"ports": [{"port": port}]} in chart["NetworkPolicy", "zonewatch"]["spec"]["ingress"]


def test_aks_is_told_to_leave_the_webhooks_alone():
    configuration = rendered({"settings": GATE})["MutatingWebhookConfiguration", "zonewatch-gate"]
    assert configuration["metadata"]["annotations"] == {"admissions.enforcer/disabled": "true"}
