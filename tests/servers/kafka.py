"""Apache Kafka: one broker in KRaft mode, fetched once by Maven.

with Kafka(directory) as kafka:
    ... kafka.bootstrap ...
    kafka.kill(); kafka.start()      # with its data
    kafka.events(PARTITION_TOPIC)    # read by kcat, which shares no code with zonewatch
"""

import base64
import json
import subprocess
import uuid
from pathlib import Path

from tests.servers.authority import Authority
from tests.servers.children import spawn
from tests.servers.maven import jars
from tests.servers.programs import free_port, program
from tests.waiting import eventually

POM = Path(__file__).with_name("kafka.pom.xml")
PARTITION_TOPIC = "zonewatch.partition-events"
NODE_TOPIC = "zonewatch.node-health"
USER, PASSWORD = "zonewatch", "correct-horse"
JVM_FLAGS = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
SECURE_LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
LOGIN_MODULES = {
    "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}"',
    "scram-sha-256": "scram.ScramLoginModule required",
    "scram-sha-512": "scram.ScramLoginModule required",
    "oauthbearer": (
        'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'
    ),
}


def classpath():
    """The broker's jars, Kafka's own client among them."""
    return f"{jars('kafka', POM)}/*"


class Kafka:
    """`prefix` runs the broker and kcat under another command, such as `ip netns exec NAME`.
    `secure` adds the listeners of SECURE_LISTENERS; `properties` overrides the broker's."""

    def __init__(
        self, directory, address="127.0.0.1", port=None, prefix=(), secure=False, properties=None
    ):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.address = address
        self.log = self.directory / "kafka.log"
        self.ports = {"PLAINTEXT": port or free_port(), "CONTROLLER": free_port()}
        if secure:
            self.ports |= {name: free_port() for name in SECURE_LISTENERS}
            self.authority = Authority(self.directory / "tls")
        self.bootstrap = self.listener("PLAINTEXT")
        self.process = None
        self._prefix = list(prefix)
        self._secure = secure
        self._file = self.directory / "server.properties"
        settings = self._properties() | (self._security() if secure else {}) | (properties or {})
        self._file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def listener(self, name):
        return f"{self.address}:{self.ports[name]}"

    def start(self, wait=True):
        if not (self.directory / "data" / "meta.properties").exists():
            self._format()
        self.log.write_text("")
        self.process = spawn([*self._prefix, *self._java("kafka.Kafka"), self._file], self.log)
        return self.wait() if wait else self

    def wait(self):
        def started():
            log = self.log.read_text()
            assert self.process.poll() is None, f"Kafka exited:\n{log[-3000:]}"
            return "Kafka Server started" in log

        try:
            eventually(started, "Kafka to start", timeout=300)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def records(self, topic):
        """All that the topic holds, as `key`, `headers` and `payload`; nothing if it is missing."""
        command = [program("kcat"), "-C", "-b", self.bootstrap, "-t", topic, "-e", "-q", "-J"]
        read = subprocess.run(
            [*self._prefix, *command, "-X", "fetch.wait.max.ms=10"],
            capture_output=True,
            timeout=120,
        )
        records = [json.loads(line) for line in read.stdout.splitlines()]
        for record in records:
            flat = record.get("headers", [])
            record["headers"] = dict(zip(flat[::2], flat[1::2], strict=True))
        return records

    def events(self, topic=PARTITION_TOPIC):
        return [json.loads(record["payload"]) for record in self.records(topic)]

    def _java(self, main):
        return [program("java"), *JVM_FLAGS, "-cp", classpath(), main]

    def _format(self):
        cluster = base64.urlsafe_b64encode(b"z" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        command = [*self._java("kafka.tools.StorageTool"), "format", "-t", cluster]
        for bits in (256, 512) if self._secure else ():
            command += ["--add-scram", f"SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]"]
        done = subprocess.run([*command, "-c", self._file], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def _properties(self):
        listeners = ",".join(f"{name}://{self.listener(name)}" for name in self.ports)
        protocols = (f"{name}:{SECURE_LISTENERS.get(name, 'PLAINTEXT')}" for name in self.ports)
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.listener('CONTROLLER')}",
            "controller.listener.names": "CONTROLLER",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(protocols),
            "log.dirs": self.directory / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 16,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "background.threads": 2,
            # A killed broker may register again only once its old session has run out.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "initial.broker.registration.timeout.ms": 300_000,
        }

    def _security(self):
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.authority.issue("broker", self.address),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.ca_file,
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(LOGIN_MODULES).upper(),
        }
        for listener in ("sasl", "sasltls"):
            for mechanism, module in LOGIN_MODULES.items():
                key = f"listener.name.{listener}.{mechanism}.sasl.jaas.config"
                settings[key] = f"org.apache.kafka.common.security.{module};"
        return settings
