"""Real agents and replicas as child processes, joined by a switch that can cut them apart."""

import contextlib
import json
import secrets

from tests.servers.children import spawn
from tests.servers.daemon import COMMAND, Daemon, environment
from tests.servers.programs import free_port
from tests.servers.switch import Switch
from tests.waiting import eventually
from zonewatch.agent.side import read_status
from zonewatch.config.errors import ZonewatchError


class AgentProcess:
    def __init__(self, fleet, node, zone):
        self.node, self.zone = node, zone
        self.directory = fleet.directory / node
        self.directory.mkdir()
        self.member = self.process = None
        self._fleet = fleet

    def start(self, new_address=False, **settings):
        fleet = self._fleet
        if new_address or not self.member:
            self.member = fleet.switch.plug(self.node, self.zone, fleet.settings["probe-port"])
        own = {"bind": self.member.private, "controllers": [fleet.seed], **settings}
        config = self.directory / "settings.yaml"
        config.write_text(json.dumps({"agents": fleet.settings | own}))
        flags = ["--config", config, "--node", self.node, "--address", self.member.public]
        command = [*COMMAND, "agent", *flags, "--state-dir", self.directory]
        self.process = spawn(command, self.directory / "log", env=environment())
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(timeout=60)

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def status(self):
        assert self.process.poll() is None, self.log

        def answered():
            assert self.process.poll() is None, self.log
            with contextlib.suppress(ZonewatchError):
                return read_status(self.directory)

        return eventually(answered, f"the agent of {self.node}")

    def hears(self):
        return {peer.node: peer.reachability for peer in self.status().peers}


class Fleet:
    def __init__(self, directory, kubeconfig, **settings):
        self.directory, self._kubeconfig = directory, kubeconfig
        self.key_file = directory / "key"
        self.key_file.write_text(secrets.token_hex(32))
        ports = {f"{name}-port": free_port() for name in ("probe", "knock", "controller")}
        self.settings = {"enabled": True, "key-file": str(self.key_file), **ports, **settings}
        self.switch = Switch(ports["knock-port"])
        self.agents, self.replicas = {}, {}
        self.seed = None

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for agent in self.agents.values():
            agent.kill()
            if failure[0]:
                print(f"--- log of {agent.node}\n{agent.log[-1500:]}")
        for replica in self.replicas.values():
            replica.__exit__(*failure)
        self.switch.close()

    def replica(self, zone, ha=False, **settings):
        name = f"replica-{zone}"
        member = self.switch.plug(name, zone, self.settings["controller-port"], tcp=True)
        self.seed = self.seed or member.public
        settings["ha"] = {"enabled": ha, "identity": name, "address": member.public}
        settings["agents"] = self.settings | {"bind": member.private}
        self.replicas[zone] = Daemon(self.directory / name, self._kubeconfig, settings).start()
        self.replicas[zone].member = member
        return self.replicas[zone]

    def start(self, *nodes):
        """Nodes are named like `a-1`, after their zone."""
        for node in nodes:
            self.agents[node] = AgentProcess(self, node, node[0]).start()

    def until_meshed(self):
        """For zones of up to two nodes, where everybody is everybody's partner."""

        def meshed(agent):
            others = dict.fromkeys(self.agents.keys() - {agent.node}, "answers")
            answering = sum(agent.status().replicas.values())
            return agent.hears() == others and answering == len(self.replicas)

        eventually(lambda: all(map(meshed, self.agents.values())), "all agents to hear each other")
