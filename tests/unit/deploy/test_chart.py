"""What the chart renders."""

import base64
import typing

import pytest
import yaml

from tests.generated.manifests import (
    ALERTS,
    CHART,
    MANIFESTS,
    VARIANTS,
    helm,
    manifest,
    objects,
    template,
)
from tests.generated.values_schema import SCHEMA, section_in, values_schema
from tests.servers.programs import REPOSITORY
from zonewatch import __version__
from zonewatch.config.loading import load_settings, settings_from_text
from zonewatch.config.settings import Settings
from zonewatch.daemon.rbac import all_permissions

ON = {"enabled": True}
GATE = {"agents": ON, "gate": ON}
SHIFT_OPTIONS = ON | {"reset-connections": True, "exclude-from-load-balancers": True}
FEATURES = {
    "observe": {},
    "no tokens": {"web": {"auth": "none"}},
    "taint": {"actions": {"taint": ON}},
    "label": {"actions": {"label": ON}},
    "drain": {"actions": {"drain": ON}},
    "fence": {"actions": {"fence": ON}},
    "plugin": {"actions": {"plugins": {"mine": {}}}},
    "dry run": {"actions": {"dry-run": True, "taint": ON, "drain": ON, "fence": ON}},
    "shift": {"actions": {"shift": ON}},
    "shift in a dry run": {"actions": {"dry-run": True, "shift": ON}},
    "shift with its options": {"agents": ON, "actions": {"shift": SHIFT_OPTIONS}},
    "agents": {"agents": ON},
    "gate": GATE,
    "gate and taint": GATE | {"actions": {"taint": ON}},
    "gate in a dry run": GATE | {"actions": {"dry-run": True}},
    "gate without hold": GATE | {"gate": ON | {"hold": {"enabled": False}}},
    "gate without webhook": GATE | {"gate": ON | {"admission": {"enabled": False}}},
}


def rendered(values, *flags):
    found = objects(template(values, *flags))
    return {(one["kind"], one["metadata"]["name"]): one for one in found}


def settings_text(chart):
    if secret := chart.get(("Secret", "zonewatch-settings")):
        return base64.b64decode(secret["data"]["settings.yaml"]).decode()
    return chart["ConfigMap", "zonewatch-settings"]["data"]["settings.yaml"]


def controller(chart):
    return chart["Deployment", "zonewatch"]["spec"]["template"]


def widest(grants):
    """Without those that a grant for every name, or for every namespace, already covers."""
    return {
        (*what, namespace, name)
        for *what, namespace, name in grants
        if not (namespace and (*what, "", name) in grants)
        and not (name and {(*what, namespace, ""), (*what, "", "")} & grants)
    }


def granted(chart):
    bindings = [one for (kind, _), one in chart.items() if kind.endswith("RoleBinding")]
    bindings = [one for one in bindings if one["subjects"][0]["name"] == "zonewatch"]
    roles = [chart[one["roleRef"]["kind"], one["roleRef"]["name"]] for one in bindings]
    return {
        (group, resource, verb, role["metadata"].get("namespace", ""), name)
        for role in roles
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", [""])
    }


@pytest.mark.parametrize("features", FEATURES)
def test_rbac_grants_exactly_what_the_features_need(features):
    chart = rendered({"settings": FEATURES[features]})
    settings = settings_from_text(settings_text(chart), "the chart", {"ha": ON})
    needed = {
        (need.group, need.resource, verb, "zonewatch" if need.namespaced else need.namespace, name)
        for need in all_permissions(settings)
        for verb in need.verbs
        for name in need.names or [""]
    }
    assert widest(granted(chart)) == widest(needed)


def test_the_manual_explains_every_permission():
    actions = dict.fromkeys(("taint", "label", "drain", "fence", "shift"), ON)
    manual = (REPOSITORY / "docs/permissions.md").read_text()
    resources = {grant[1] for grant in granted(rendered({"settings": GATE | {"actions": actions}}))}
    assert not [resource for resource in resources if f"`{resource}`" not in manual]


def test_the_controllers_variables_and_file_are_valid_settings(tmp_path, monkeypatch):
    chart = rendered({"settings": GATE, "tls": {"existingSecret": "mine"}})
    pod = controller(chart)["spec"]
    for variable in pod["containers"][0]["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", "10.0.0.1"))
    (file := tmp_path / "settings.yaml").write_text(settings_text(chart))
    settings = load_settings(file)

    assert settings.ha.enabled and settings.web.auth == "kubernetes"
    mounts = {mount["mountPath"]: mount["name"] for mount in pod["containers"][0]["volumeMounts"]}
    assert {str(settings.state_dir), str(settings.web.tls.cert_file.parent)} <= set(mounts)
    assert set(mounts.values()) == {volume["name"] for volume in pod["volumes"]}
    assert pod["containers"][0]["livenessProbe"]["httpGet"]["scheme"] == "HTTPS"


def agent(chart):
    return chart["DaemonSet", "zonewatch-agent"]["spec"]["template"]


def mounted_settings(template):
    """The kind and name of what holds a pod's settings, and the keys that it needs there."""
    [volume] = (one for one in template["spec"]["volumes"] if one["name"] == "settings")
    source = volume.get("secret") or volume["configMap"]
    kind, name = ("Secret", "secretName") if "secret" in volume else ("ConfigMap", "name")
    return (kind, source[name]), {item["key"] for item in source["items"]}


def settings_keys(template):
    return mounted_settings(template)[1]


def test_new_settings_roll_the_pods_that_read_them():
    plain, taint, slow = (
        rendered({"settings": {"agents": ON} | more})
        for more in ({}, {"actions": {"taint": ON}}, {"agents": ON | {"timeout": "2s"}})
    )
    assert settings_keys(controller(plain)) != settings_keys(controller(taint))
    assert agent(plain) == agent(taint)
    assert settings_keys(agent(taint)) != settings_keys(agent(slow))


@pytest.mark.parametrize("more", [{}, {"slackUrl": "https://hooks.test/T0KEN"}])
def test_no_pod_can_mount_the_settings_of_an_earlier_release(more):
    def release(interval):
        shift = {"enabled": True, "reset-connections": True}
        agents = {"enabled": True, "interval": interval}
        return rendered({"settings": {"agents": agents, "actions": {"shift": shift}}, **more})

    old, new = release("500ms"), release("400ms")
    workloads = [one for (kind, _), one in new.items() if kind in ("Deployment", "DaemonSet")]
    assert len(workloads) == 3
    for workload in workloads:
        stored, wanted = mounted_settings(workload["spec"]["template"])
        assert wanted == new[stored]["data"].keys()
        assert not wanted <= old[stored]["data"].keys()


def with_a_credential(model=Settings):
    """For each setting that is secret or free-form, settings that hold T0KEN in it alone."""
    model.model_rebuild(force=True)
    for field in model.model_fields.values():
        kind = str(field.annotation)
        if section := section_in(field.annotation):
            listed = typing.get_origin(field.annotation) is tuple
            yield from (
                {field.alias: [one] if listed else one} for one in with_a_credential(section)
            )
        elif kind.startswith("dict") and "Path" not in kind:
            yield {field.alias: {"api_key": "T0KEN"}}
        elif "SecretStr" in kind:
            yield {field.alias: "T0KEN"}


def test_a_credential_reaches_no_config_map_and_no_agent():
    cases = list(with_a_credential())
    assert {"actions": {"plugins": {"api_key": "T0KEN"}}} in cases
    for settings in cases:
        chart = rendered({"settings": settings | {"agents": ON | settings.get("agents", {})}})
        assert "T0KEN" in settings_text(chart)
        assert "T0KEN" not in str(list(chart.values())), settings
        secrets = [one["secret"] for one in agent(chart)["spec"]["volumes"] if "secret" in one]
        assert [one["secretName"] for one in secrets] == ["zonewatch-agent-key"]


def test_agents_get_their_own_settings_and_nothing_else():
    own = {"agents": ON | {"timeout": "2s"}, "gate": ON | {"port": 7000}}
    others = {"gate": own["gate"] | {"hold": ON}, "sinks": {"kafka": {"bootstrap": ["k:9092"]}}}
    chart = rendered({"settings": own | others})
    [name] = [
        one["configMap"]["name"] for one in agent(chart)["spec"]["volumes"] if "configMap" in one
    ]
    given = yaml.safe_load(chart["ConfigMap", name]["data"]["settings.yaml"])
    assert given == own | {"telemetry": {"log-format": "json"}}


def test_two_renders_are_equal_and_hold_no_hook():
    first, second = (template({"settings": GATE}) for _ in range(2))
    assert first == second
    assert "helm.sh/hook" not in first and "name: zonewatch-uninstall" not in first


def test_the_schema_is_current_and_takes_every_setting():
    assert SCHEMA.read_text() == values_schema(), "run `make settings`"
    settings = yaml.safe_load((REPOSITORY / "config/example.yaml").read_text())
    assert ("Deployment", "zonewatch") in rendered({"settings": settings})


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 3}, "replica"),
        ({"zoneSpread": "Sometimes"}, "zoneSpread"),
        ({"settings": {"action": {}}}, "action"),
        ({"settings": {"actions": {"dryRun": True}}}, "dryRun"),
        ({"settings": {"actions": {"taint": {"enable": True}}}}, "enable"),
        ({"settings": {"detection": {"stabel-for": "5s"}}}, "stabel-for"),
        ({"settings": {"sinks": {"webhooks": [{"url": "https://a", "formt": "slack"}]}}}, "formt"),
        ({"settings": {"actions": {"fence": {"http": {"uri": "https://a"}}}}}, "uri"),
        ({"settings": {"actions": {"taint": {"enabled": "no"}}}}, "enabled"),
        ({"settings": {"web": {"listen": ":8080"}}}, "listen"),
        ({"settings": {"gate": ON}}, "settings.agents.enabled"),
    ],
)
def test_wrong_values_are_refused_by_name(values, named):
    done = helm("template", CHART, values=values, check=False)
    assert done.returncode and named in done.stderr


def test_the_service_monitor_finds_the_service_and_the_rules_are_the_shipped_ones():
    chart = rendered({"serviceMonitor": ON, "prometheusRule": ON | {"labels": {"release": "mine"}}})
    monitor = chart["ServiceMonitor", "zonewatch"]["spec"]
    service = chart["Service", "zonewatch"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    rule = chart["PrometheusRule", "zonewatch"]
    assert rule["metadata"]["labels"]["release"] == "mine"
    assert rule["spec"] == yaml.safe_load(ALERTS.read_text()), "run `make manifests`"


def test_the_chart_passes_lint_and_installs_this_version():
    helm("lint", "--strict", CHART, values={"settings": GATE, "networkPolicy": ON})
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


@pytest.mark.parametrize("name", VARIANTS)
def test_the_plain_manifests_are_the_charts_and_ship_no_key(name):
    text = (MANIFESTS / name).read_text()
    assert objects(text) == objects(manifest(name)), "run `make manifests`"
    assert "Secret" not in {one["kind"] for one in objects(text)}


def test_three_replicas_are_spread_over_zones_and_guarded_by_a_budget():
    chart = rendered({})
    deployment, budget = (
        chart[kind, "zonewatch"]["spec"] for kind in ("Deployment", "PodDisruptionBudget")
    )
    spreads = deployment["template"]["spec"]["topologySpreadConstraints"]
    by_zone = next(one for one in spreads if one["topologyKey"] == "topology.kubernetes.io/zone")
    assert (deployment["replicas"], by_zone["whenUnsatisfiable"]) == (3, "DoNotSchedule")
    assert budget["selector"] == deployment["selector"]
    assert budget["maxUnavailable"] == 1
