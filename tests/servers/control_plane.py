"""A real Kubernetes control plane on loopback: etcd, kube-apiserver, and more on request."""

import contextlib
import json
import secrets
import signal
import subprocess
from pathlib import Path

from tests.servers.api_client import Client, Refused
from tests.servers.children import spawn
from tests.servers.programs import free_port, program
from tests.waiting import eventually

RBAC = "/apis/rbac.authorization.k8s.io/v1"
START_PATIENCE = 300
AS_KUBEADM = ["--experimental-watch-progress-notify-interval=5s"]
"""etcd flags under which the API server serves a list's later pages from its cache."""


class ControlPlane:
    """`with ControlPlane(directory) as cluster:` gives `.api`, `.kubeconfig` and `.kubectl`."""

    def __init__(self, directory, api_server_flags=(), etcd_flags=()):
        self.directory = Path(directory)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = self.directory / "server.crt"
        self.admin_token = secrets.token_hex(16)
        self._key_file = self.directory / "server.key"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._api_server_flags = api_server_flags
        self._etcd_flags = etcd_flags
        self._processes = {}

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        self._write_credentials()
        self.api = self.client(self.admin_token)
        self.kubeconfig = self.kubeconfig_for(self.admin_token)
        try:
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._processes)):
            self.kill(name)

    def client(self, token):
        return Client(self.port, self.ca_file, token)

    def kubeconfig_for(self, token=None, *, user=None, namespace=None, server=None):
        """The path of a kubeconfig with a token, or with a whole `user` entry."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "test", "user": "test"}
        if namespace:
            context["namespace"] = namespace
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        }
        path = self.directory / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        return path

    def namespace(self, name):
        """Make sure that the namespace exists."""
        self._ensure("/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def token(self, account, namespace="default", rules=None):
        """A token of the service account, which is created and granted `rules` cluster-wide."""
        accounts = f"/api/v1/namespaces/{self.namespace(namespace)}/serviceaccounts"
        self._ensure(accounts, {"metadata": {"name": account}})
        if rules:
            self._grant(account, namespace, rules)
        return self.api.create(f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]

    def kubectl(self, *arguments, input=None, check=True, kubeconfig=None):
        """Run kubectl, and return its `CompletedProcess`."""
        command = [program("kubectl"), f"--kubeconfig={kubeconfig or self.kubeconfig}"]
        command += [f"--cache-dir={self.directory / 'kubectl'}", *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=300)
        assert not (check and done.returncode), f"kubectl {arguments}: {done.stderr}"
        return done

    def start_api_server(self):
        """Start it unless it runs, and wait until it is ready."""
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.ca_file}",
            f"--tls-private-key-file={self._key_file}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.ca_file}",
            f"--service-account-signing-key-file={self._key_file}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            # These three wait for a controller manager, which most tests do without.
            "--disable-admission-plugins="
            "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            # etcd 3.4 cannot serve it.
            "--feature-gates=WatchList=false",
            *self._api_server_flags,
        )
        eventually(self._ready, "the API server to be ready", START_PATIENCE, every=0.25)

    def kill_api_server(self):
        self.kill("kube-apiserver")

    def start_controller_manager(self, *flags, controllers="*"):
        """`controllers` narrows it, as in `nodelifecycle,disruption`."""
        self._start_client(
            "kube-controller-manager",
            f"--controllers={controllers}",
            f"--service-account-private-key-file={self._key_file}",
            *flags,
        )

    def start_scheduler(self):
        self._start_client("kube-scheduler")

    def kill(self, name):
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    @contextlib.contextmanager
    def frozen(self, name="kube-apiserver"):
        """While it lasts, the process keeps its connections open and says nothing."""
        process = self._processes[name]
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def _start(self, name, *flags):
        if name not in self._processes:
            self._processes[name] = spawn([program(name), *flags], self.directory / f"{name}.log")

    def _start_client(self, name, *flags):
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self._start(name, *common, *flags)

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            *self._etcd_flags,
        )

    def _write_credentials(self):
        command = [program("openssl"), "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=control-plane"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
        command += ["-addext", "keyUsage=digitalSignature,keyCertSign"]
        command += ["-keyout", self._key_file, "-out", self.ca_file]
        subprocess.run(command, check=True, capture_output=True)
        (self.directory / "tokens.csv").write_text(f"{self.admin_token},admin,1,system:masters\n")

    def _ready(self):
        for name in ("etcd", "kube-apiserver"):
            if self._processes[name].poll() is not None:
                log = (self.directory / f"{name}.log").read_text(errors="replace")
                raise RuntimeError(f"{name} ended:\n{log[-2000:]}")
        with contextlib.suppress(Refused):
            self.api.get("/readyz")
            return all(
                self.api.find(f"/api/v1/namespaces/{name}")
                for name in ("default", "kube-node-lease", "kube-system")
            )
        return False

    def _ensure(self, path, body):
        try:
            self.api.create(path, body)
        except Refused as error:
            if error.status != 409:
                raise

    def _grant(self, account, namespace, rules):
        name = f"test-{account}-{secrets.token_hex(4)}"
        # The marker comes with the same binding, and so shows when the authoriser has seen it.
        marker = {"nonResourceURLs": [f"/{name}"], "verbs": ["get"]}
        metadata = {"name": name}
        self.api.create(f"{RBAC}/clusterroles", {"metadata": metadata, "rules": [*rules, marker]})
        binding = {
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }
        self.api.create(f"{RBAC}/clusterrolebindings", binding)
        question = {
            "user": f"system:serviceaccount:{namespace}:{account}",
            "nonResourceAttributes": {"path": f"/{name}", "verb": "get"},
        }
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(
            lambda: self.api.create(reviews, {"spec": question})["status"]["allowed"],
            f"the rights of {account}",
        )
