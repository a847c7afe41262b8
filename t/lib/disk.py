"""A disk behind a page cache, as unkind as POSIX allows, fed from the journal of weir-faulty.

Only a sync of a file makes its bytes and length durable, and only a sync of a folder its names.
A file's failed sync leaves the bytes readable but clean, so that no later sync writes them.
"""

import collections
import os
import pathlib
import shutil
import struct

SECTOR = 4096
BY_CONSUMER = 1  # The number of an unlink that is not Weir's.
ENTRY = struct.Struct("=16sqQQ")
POWER_CUTS = ("drop", "reorder", "garble")

# `path` is from the disk's root. `number` is an offset, a length or the flags of an open.
Event = collections.namedtuple("Event", "kind path number data")


def read_journal(journal, root):
    """The events that change what lies under `root`, and one of kind "fault" for each fault.
    Those of kind "exit" are a test's own exits'."""
    events, paths, at = [], {}, 0
    while at < len(journal):
        kind, fd, number, size = ENTRY.unpack_from(journal, at)
        at += ENTRY.size + size
        kind, data, path = kind.rstrip(b"\0").decode(), journal[at - size:at], paths.get(fd)
        if kind in ("open", "rename_from", "rename", "unlink", "mkdir"):
            whole = os.path.normpath(os.path.join(root, data.decode())) + "/"
            path = whole[len(root) + 1:-1] if whole.startswith(root + "/") else None
        if kind == "open":
            paths[fd] = None if number & os.O_TMPFILE == os.O_TMPFILE else path
            kind = "create" if number & os.O_CREAT else None
        elif kind == "close":
            kind = paths[fd] = None
        elif kind == "rename_from":
            kind, source = None, path
        elif kind == "rename":
            data = source
            paths = {fd: path if old == source else old for fd, old in paths.items()}
        if kind in ("fault", "exit") or (kind and path is not None):
            events.append(Event(kind, path, number, data))
    return events


def arrival(root, folder):
    """The events by which another program would have made that folder's files, durably."""
    events = []
    for whole in [pathlib.Path(root, folder), *sorted(pathlib.Path(root, folder).rglob("*"))]:
        path = str(whole.relative_to(root))
        events += [Event("mkdir", path, 0, b"")] if whole.is_dir() else [
            Event("create", path, 0, b""), Event("write", path, 0, whole.read_bytes())]
        events += [Event("sync", each, 0, b"") for each in (path, os.path.dirname(path))]
    return events


def removal(path):
    return [Event("unlink", path, BY_CONSUMER, b""), Event("sync", os.path.dirname(path), 0, b"")]


def resize(data, size):
    data[size:] = bytes(max(size - len(data), 0))


def put(data, offset, piece):
    resize(data, max(len(data), offset))
    data[offset:offset + len(piece)] = piece


class File:
    def __init__(self):
        self.cached, self.durable = bytearray(), bytearray()
        self.dirty = {}  # By a sector's offset, each version that it has had since the last sync.
        self.doubtful = {}  # The same, of sectors that a failed sync may or may not have written.
        self.sizes = []

    def soil(self, start, end):
        for at in range(start - start % SECTOR, end, SECTOR):
            self.dirty.setdefault(at, []).append(self.cached[at:at + SECTOR])
        self.sizes.append(len(self.cached))

    def write(self, offset, data):
        put(self.cached, offset, data)
        self.soil(offset, offset + len(data))

    def truncate(self, size):
        resize(self.cached, size)
        self.soil(size, size)

    def sync(self):
        for at, versions in self.dirty.items():
            put(self.durable, at, versions[-1])
        resize(self.durable, len(self.cached))
        self.dirty, self.doubtful, self.sizes = {}, {}, []

    def fail_sync(self):
        self.dirty, self.doubtful = {}, self.doubtful | self.dirty

    def lose_power(self, how, chance):
        if how != "drop":
            size = chance.choice([len(self.durable), *self.sizes])
            for at, versions in (self.doubtful | self.dirty).items():
                junk = [chance.randbytes(SECTOR)] * len(versions) * 2 if how == "garble" else []
                put(self.durable, at, chance.choice([b"", *versions, *junk]))
            resize(self.durable, size)
        self.cached = bytearray(self.durable)
        self.dirty, self.doubtful, self.sizes = {}, {}, []


class Folder:
    def __init__(self):
        self.cached, self.durable = {}, {}
        self.unsynced = []

    @staticmethod
    def alter(entries, change):
        entries.update(change)
        for name in [name for name, node in change.items() if node is None]:
            del entries[name]

    def change(self, change):
        """`change` is {name: node, or None to remove it}, and is atomic."""
        self.alter(self.cached, change)
        self.unsynced.append(change)

    def sync(self):
        self.durable, self.unsynced = dict(self.cached), []

    def fail_sync(self):
        """A journalling file system keeps the changes for the next sync, or takes no more."""

    def lose_power(self, how, chance):
        for change in self.unsynced:
            if how != "drop" and chance.random() < 0.5:
                self.alter(self.durable, change)
        self.cached, self.unsynced = dict(self.durable), []
        for node in self.cached.values():
            node.lose_power(how, chance)


class Disk:
    def __init__(self):
        self.root = Folder()
        self.removed = {}  # What each file held when it was unlinked.
        self.reused = set()  # Those of their names that another file was given later.

    def find(self, path):
        node = self.root
        for name in filter(None, path.split("/")):
            node = node and node.cached.get(name)
        return node

    def apply(self, events):
        for kind, path, number, data in events:
            if kind == "fault":
                continue
            above, _, name = path.rpartition("/")
            folder, node = self.find(above), self.find(path)
            if kind in ("create", "rename") and path in self.removed:
                self.reused.add(path)
            if kind == "write":
                node.write(number, data)
            elif kind == "truncate" or (kind == "create" and node and number & os.O_TRUNC):
                node.truncate(number if kind == "truncate" else 0)
            elif kind == "sync" and node:
                node.sync()
            elif kind == "failed_sync":
                node.fail_sync()
            elif kind in ("create", "mkdir") and not node:
                folder.change({name: File() if kind == "create" else Folder()})
            elif kind == "unlink" and node:  # Not so the control socket.
                folder.change({name: None})
                self.removed[path] = node.cached
            elif kind == "rename":
                assert os.path.dirname(data) == above, f"{data} moved to another folder"
                folder.change({os.path.basename(data): None, name: self.find(data)})

    def lose_power(self, how, chance):
        self.root.lose_power(how, chance)

    def walk(self, folder=None, above=""):
        for name, node in (folder or self.root).cached.items():
            yield above + name, node
            if isinstance(node, Folder):
                yield from self.walk(node, f"{above}{name}/")

    def files(self):
        """{path: contents}, as a program would read them now. Hidden files are left out."""
        return {path: node.cached for path, node in self.walk()
                if isinstance(node, File) and not os.path.basename(path).startswith(".")}

    def lay_out(self, root):
        shutil.rmtree(root, ignore_errors=True)
        os.mkdir(root)
        for path, node in self.walk():
            if isinstance(node, Folder):
                os.mkdir(f"{root}/{path}")
            else:
                with open(f"{root}/{path}", "wb", buffering=0) as file:
                    file.write(node.cached)
