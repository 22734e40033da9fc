"""Without zonewatch: Services, DNS, each kind of cut and the power switch do what they say."""

from pathlib import Path

from tests.lab import images, layout
from tests.lab.commands import run

SERVERS = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: %s
        command: [sh, -c, "echo started; echo hello > /index.html; httpd -p 81; httpd -f -p 80"]
        readinessProbe: {httpGet: {port: 80}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
"""


def play(lab, story):
    lab.apply(SERVERS % images.busybox())
    story.expect("six servers run", lambda: sum(pod.ready for pod in lab.pods()) == 6)
    pods = {pod.node: pod for pod in lab.pods()}

    def inside(node, *command):
        enter = ("exec", pods[node].name, "--")
        return lab.kubectl(*enter, *command, zone=layout.zone_of(node), check=False)

    def fetch(node, url):
        return inside(node, "wget", "-qO-", url).stdout

    def reaches(node, other, port=80):
        process = lab.processes(pods[node])[0]
        probe = ("busybox", "nc", "-w1", pods[other].address, port, "-e", "true")
        return not run("nsenter", "--net", "--target", process.pid, *probe, check=False).returncode

    def pings(host, other):
        probe = ("busybox", "ping", "-c1", "-W1", layout.address(other))
        return not lab.hosts[host].run(*probe, check=False).returncode

    def heard(host):
        counters = Path(f"/proc/{lab.hosts[host].pid}/net/snmp").read_text().splitlines()
        names, values = (line.split() for line in counters if line.startswith("Icmp:"))
        return int(values[names.index("InEchos")])

    story.expect("a Service answers by name", lambda: "hello" in fetch("a1", "http://web"))
    story.check("a pod reads the power", '"on"' in fetch("c1", f"{lab.power.url}/c2"))

    lab.cut("c", port=81)
    story.check("one port is cut", not reaches("a1", "c1", 81) and reaches("a1", "c1"))
    lab.heal()
    lab.cut("c", pods_only=True)
    story.check("only pods are cut", not reaches("a1", "c1") and pings("a1", "c1"))
    lab.heal()
    lab.cut("a1", "b1", one_way=True)
    story.check("one direction is cut", not pings("a1", "b1") and not pings("b1", "a1"))
    story.check("the other is not", (heard("a1"), heard("b1")) == (1, 0))
    lab.heal()
    lab.cut("a2", "b2", loss=50)
    flood = ("busybox", "ping", "-c200", "-i0.005", "-W1", layout.address("b2"))
    lab.hosts["a2"].run(*flood, check=False)
    story.check("half of the packets are lost", 50 < heard("b2") < 150, heard("b2"))
    lab.heal()

    lab.leaders.move_etcd("a")
    lab.leaders.move_controller_manager("b")
    lab.cut("c")
    story.check("a zone is cut", not reaches("a1", "c1") and not pings("c1", "kafka"))
    story.check("each side is whole", reaches("c1", "c2") and reaches("a1", "b1"))
    lab.heal()

    def boot():
        return lab.nodes()["b2"]["status"]["nodeInfo"]["bootID"]

    first = boot()
    lab.power.off("b2")
    story.check("a host is off", lab.power.status("b2") == "off" and not pings("a1", "b2"))
    lab.power.on("b2")
    story.expect("it boots anew", lambda: boot() != first)
    story.expect("its pod starts again", lambda: len(lab.logs(pods["b2"].name)) == 2)
