"""A copy of one kind of object, watched through all three API servers so that no cut stops it."""

import contextlib
import http.client
import json
import socket
import threading

from tests.lab import layout


def _version(thing):
    return int(thing["metadata"]["resourceVersion"])


class Mirror:
    def __init__(self, api, path, on_change=lambda old, new: None):
        self.version = 0
        self._api, self._path, self._on_change = api, path, on_change
        self._objects, self._versions, self._connections = {}, {}, {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        for zone in layout.ZONES:
            threading.Thread(target=self._follow, args=[zone], daemon=True).start()

    def all(self):
        with self._lock:
            return list(self._objects.values())

    def close(self):
        self._closed.set()
        for connection in list(self._connections.values()):
            with contextlib.suppress(OSError, AttributeError):
                connection.sock.shutdown(socket.SHUT_RDWR)

    def _follow(self, zone):
        while not self._closed.is_set():
            connection = self._connections[zone] = self._api.connect(zone, timeout=120)
            with contextlib.suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
                self._list_and_watch(connection)
            connection.close()
            self._closed.wait(1)

    def _list_and_watch(self, connection):
        connection.request("GET", self._path)
        listed = json.load(answer := connection.getresponse())
        if answer.status != 200:
            return
        present = {thing["metadata"]["uid"]: thing for thing in listed["items"]}
        for uid in {thing["metadata"]["uid"] for thing in self.all()} - present.keys():
            self._take(uid, None, _version(listed))
        for uid, thing in present.items():
            self._take(uid, thing, _version(thing))
        connection.request("GET", f"{self._path}?watch=1&resourceVersion={_version(listed)}")
        for line in connection.getresponse():
            change = json.loads(line)
            if change.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                return
            thing = change["object"]
            now = None if change["type"] == "DELETED" else thing
            self._take(thing["metadata"]["uid"], now, _version(thing))

    def _take(self, uid, thing, version):
        """Versions are etcd's revisions, so they compare across API servers."""
        with self._lock:
            if version <= self._versions.get(uid, 0) or self._closed.is_set():
                return
            self._versions[uid] = version
            old = self._objects.pop(uid, None)
            if thing:
                self._objects[uid] = thing
            if old or thing:
                self._on_change(old, thing)
            self.version = max(self.version, version)
