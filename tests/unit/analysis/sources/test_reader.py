import io
import json
import random
import resource
import subprocess

import pytest
import yaml

from tests.servers.daemon import COMMAND
from tests.unit.analysis.audit.clusters import node, pods
from zonewatch.analysis.sources import limits
from zonewatch.analysis.sources.json_stream import JsonStream
from zonewatch.analysis.sources.printouts import without_logs
from zonewatch.analysis.sources.reader import read_documents, read_objects
from zonewatch.analysis.sources.source import read_blocks
from zonewatch.analysis.sources.yaml_stream import YamlStream
from zonewatch.config.errors import InputError
from zonewatch.kube.objects.kinds import TYPES

AWKWARD = 'é "},{" \\ \n--- \n- x: &a *a\nitems:\n'
ITEMS = [node("a1", labels={"note": AWKWARD}), *pods("web", "a1"), node("b1")]
LIST = {"apiVersion": "v1", "items": ITEMS, "kind": "List"}
NAMES = [("Node", "a1"), ("Pod", "web-0"), ("Node", "b1")]
LOGS = (
    "==== START logs for container main of pod shop/web-0 ====\n"
    f'{{"kind": "Node"}}\n---\n{"x" * 3000}'
    "==== END logs for container main of pod shop/web-0 ====\n"
)
BARE = [{key: one[key] for key in one if key != "kind"} for one in ITEMS]


@pytest.fixture
def read():
    def read(content):
        file = io.BytesIO(content.encode() if isinstance(content, str) else content)
        return list(read_objects(read_blocks(file, "dump"), "dump", TYPES))

    return read


def names(found):
    return [(kind, one.metadata.name) for kind, one in found]


def yaml_list(items, **more):
    return yaml.dump({"apiVersion": "v1", "items": items, "kind": "List"}, **more)


FORMS = {
    "json list": json.dumps(LIST, indent=4, ensure_ascii=False),
    "compact": json.dumps(LIST, separators=(",", ":")),
    "array": json.dumps(ITEMS),
    "json lines": "\n".join(map(json.dumps, ITEMS)),
    "two lists": json.dumps(LIST | {"items": ITEMS[:1]}) + json.dumps(LIST | {"items": ITEMS[1:]}),
    "no kinds": json.dumps(LIST | {"items": BARE}),
    "yaml list": yaml_list(ITEMS, allow_unicode=True),
    "yaml documents": "# saved today\n---\n" + yaml.dump_all(ITEMS) + "---\n",
    "yaml flow": yaml_list(ITEMS, default_flow_style=True),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(read, form, encoding):
    found = read(FORMS[form].replace("\n", "\r\n").encode(encoding))
    assert names(found) == NAMES
    assert found[0][1].metadata.labels["note"] == AWKWARD


@pytest.mark.parametrize("size", [1, 2, 3, 7, 64])
def test_json_may_be_cut_into_blocks_anywhere(size):
    text = json.dumps({"count": 12345, "ok": True} | LIST).encode()
    blocks = (text[at : at + size] for at in range(0, len(text), size))
    assert [json.loads(item) for item, _ in JsonStream(blocks, "dump")] == ITEMS


@pytest.mark.parametrize("layout", ["list", "indented", "crlf", "documents", "two lists"])
def test_large_yaml_reads_like_small_yaml(read, layout):
    one = node("a1", labels={"note": AWKWARD.replace("*a", ""), "filler": "x " * 500})
    item = yaml.dump([one])
    count = limits.WHOLE_YAML_BYTES // len(item) + 300
    if layout == "indented":
        item = "".join(f"  {line}" for line in item.splitlines(keepends=True))
    text = f"apiVersion: v1\nitems:\n{item * count}kind: List\n"
    if layout == "documents":
        text = f"---\n{yaml.dump(one)}" * (2 * count)
    elif layout == "two lists":
        text = f"{text}---\n{text}"
    found = read(text.replace("\n", "\r\n") if layout == "crlf" else text)
    assert len(found) == (2 * count if layout in ("documents", "two lists") else count)
    assert found == read(yaml.dump(one)) * len(found)


def test_a_fault_deep_in_large_yaml_names_its_line(read):
    item = f"- kind: Node\n  metadata:\n    name: {'a' * 1000}\n"
    with pytest.raises(InputError, match="line 3603"):
        read(f"items:\n{item * 1200}- kind: Node\n  name: a: b\n{item * 9}kind: List\n")
    with pytest.raises(InputError, match="cut off"):
        read(f"apiVersion: v1\nitems:\n{item * 1200}")


def test_aliases_and_unquoted_times(read):
    text = """
    kind: List
    items:
    - {kind: Node, metadata: {name: a, labels: &same {x: "y"}, creationTimestamp: 2026-03-01T10:00:00Z}}
    - {kind: Node, metadata: {name: b, labels: *same}}
    """  # noqa: E501
    (_, first), (_, second) = read(text)
    assert first.metadata.creation_timestamp == "2026-03-01T10:00:00Z"
    assert second.metadata.labels == {"x": "y"}


def test_a_namesake_from_another_group_is_not_taken_for_ours(read):
    knative = {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "spec": {"selector": 1}}
    assert read(json.dumps(knative)) == [("Service.serving.knative.dev", None)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", "is empty"),
        ("NAME   STATUS\na1     Ready\n", "kubectl's text for people"),
        ("kind: node\nmetadata: {name: a}", "write Node"),
        ("```yaml\nkind: Node\n```", "line 1: ````yaml` is not"),
        ("kind:\xa0Node", "line 1: .* no-break space"),
        ("just words", "is not a Kubernetes object"),
        ('{"hello": 1}', "has no `kind`"),
        (FORMS["json list"][:900], "cut off"),
        (f"{FORMS['json list']}\n{LOGS[:900]}", "cut off"),
        (FORMS["yaml list"].removesuffix("kind: List\n"), "cut off"),
        (FORMS["yaml list"] * 2, "put a line `---`"),
        ('{\n"items": [\n{"kind": oops}]}', "line 3: not valid JSON"),
        (
            '{"kind": "Node", "metadata": {"name": "a", "labels": []}}',
            r"\(Node a\).*metadata.labels",
        ),
        ("kind: Node\nmetadata: !!python/name:os.getcwd", "line 2"),
        ("a: &a [*a]", "no complete anchor"),
        (b"a: b\nkind: \xff", "line 2: not valid utf-8"),
        (b"\x1f\x8b\x08", "is compressed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_with_its_cause(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content)


@pytest.mark.parametrize("form", ["json", "yaml", "large yaml"])
def test_a_value_of_the_wrong_type_comes_with_its_objects_line(read, form):
    wrong = {"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": "3"}}
    filler = {"kind": "X", "text": "x" * (10**5 if form == "large yaml" else 1)}
    items = [*[filler] * 15, wrong, *[filler] * 15]
    text = json.dumps(LIST | {"items": items}, indent=1) if form == "json" else yaml_list(items)
    line = text.count("\n", 0, text.index("Deployment")) + (form != "json")
    with pytest.raises(InputError, match=rf"line {line}: object 16 \(Deployment web\).*replicas"):
        read(text)


STRAY = [
    "me@host:~$ kubectl get nodes -o json",
    "[me@host ~]$ kubectl get nodes",
    "$ ",
    "PS C:\\Users\\me> kubectl get nodes",
    "Error from server (Forbidden): pods is forbidden",
    "error: the server doesn't have a resource type",
    'E0301 10:00:00.1 7 memcache.go:287] "Unhandled Error" err="no list: timeout"',
    "```",
]


@pytest.mark.parametrize("line", STRAY)
@pytest.mark.parametrize("form", ["json list", "compact", "yaml list", "yaml documents"])
def test_a_stray_line_is_named_with_its_number(read, form, line):
    text = FORMS[form].rstrip()
    for content, number in ((f"\n{line}\n{text}", 2), (f"{text}\n{line}\n", text.count("\n") + 2)):
        with pytest.raises(InputError) as refusal:
            read(content)
        assert f"line {number}: `{line.strip()}`" in str(refusal.value)


@pytest.mark.parametrize("form", ["json list", "yaml list", "yaml documents"])
def test_notices_above_and_logs_below_are_no_data(read, form):
    notices = "WARNING: kubeconfig is readable: x\nPulled: example/db:1\nDigest: sha256:00\n"
    assert names(read(f"{notices}{FORMS[form]}\n{LOGS}{LOGS}")) == NAMES


def test_a_stray_line_below_the_logs_keeps_its_number(read):
    above = f"{FORMS['json list']}\n{LOGS}{LOGS}"
    with pytest.raises(InputError, match=f"line {len(above.splitlines()) + 1}: `oops`"):
        read(f"{above}oops\n")


@pytest.mark.parametrize("size", [1, 7, 64, 5000])
def test_logs_are_blanked_line_for_line_wherever_blocks_end(size):
    text = f"{{}}\n{LOGS}{LOGS}[]\n".encode()
    blocks = (text[at : at + size] for at in range(0, len(text), size))
    kept = b"".join(without_logs(blocks, "dump"))
    assert kept == b"{}" + b"\n" * (text.count(b"\n") - 1) + b"[]\n"


def test_documents_keep_their_lists(tmp_path):
    (tmp_path / "a").write_text(json.dumps(LIST) + json.dumps(ITEMS[0]))
    (tmp_path / "b").write_text(yaml.dump_all([LIST, None, ITEMS[0]]))
    assert read_documents(tmp_path / "a") == read_documents(tmp_path / "b") == [LIST, ITEMS[0]]


def garbled(text, chance):
    text = bytearray(text)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text))
        noise = [
            b"",
            bytes([chance.randrange(256)]),
            *b'{ [ " : , &a *a !!int ? | \\ - 1e999'.split(),
        ]
        text[at : at + chance.choice([0, 1, 9])] = chance.choice(noise)
    return bytes(text)


@pytest.mark.parametrize("form", ["json list", "json lines", "yaml list", "yaml documents"])
def test_garbled_input_is_read_or_refused_and_never_crashes(read, form):
    chance, refused = random.Random(form), 0
    for _ in range(200):
        try:
            read(garbled(FORMS[form].encode(), chance))
        except InputError:
            refused += 1
    assert 0 < refused < 200


def test_garbled_input_on_the_way_of_large_yaml():
    chance, refused = random.Random(1), 0
    comments = [b"#" * (limits.WHOLE_YAML_BYTES + 1) + b"\n---\n"]
    for _ in range(25):
        blocks = iter([*comments, garbled(FORMS["yaml list"].encode(), chance)])
        try:
            list(JsonStream(iter(YamlStream(blocks, "dump")), "dump"))
        except InputError:
            refused += 1
    assert 0 < refused < 25


def alias_bomb(leaf):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "\n".join([f"a0: &a0 {leaf}", *levels])


PAST_A_LIMIT = {
    "json nesting": (lambda: '{"spec": ' + "[" * 10**6, "nest"),
    "json arrays": (lambda: "[" * 10**5 + "]" * 10**5, "nest"),
    "yaml nesting": (lambda: "spec: " + "[" * 10**5, "nest"),
    "large yaml nesting": (lambda: "spec: " + "[" * 3 * 10**6, "nest"),
    "aliases": (lambda: alias_bomb("x"), "aliases written out"),
    "aliases of a long string": (lambda: alias_bomb("x" * 10**5), "aliases written out"),
    "json size": (lambda: '{"items": [{"a": "' + "x" * 20 * 2**20, "larger than 8 MiB"),
    "yaml size": (lambda: "a: " + "x" * 20 * 2**20, "larger than 8 MiB"),
    "yaml values": (lambda: "a: [" + "1," * 2 * 10**6 + "]", "250,000 values"),
    "objects": (lambda: '{"items": [' + '{"kind": "X"},' * (10**6 + 1), "1,000,000 objects"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_within_400_mb(case):
    make, said = PAST_A_LIMIT[case]
    done = subprocess.run(
        [*COMMAND, "status", "-f", "-"],
        input=make(),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2),
    )
    assert done.returncode == 2 and said in done.stderr, done.stderr[-500:]
