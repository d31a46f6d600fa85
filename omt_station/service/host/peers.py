"""Which local account is at the other end of a loopback connection."""

import pwd
from contextlib import suppress
from pathlib import Path

# An IPv6 socket can reach an IPv4 address too.
SOCKET_TABLES = (Path("/proc/self/net/tcp"), Path("/proc/self/net/tcp6"))
ESTABLISHED = "01"


def peer_user(client_port: int, server_port: int) -> str | None:
    ends = (f":{client_port:04X}", f":{server_port:04X}")
    for table in SOCKET_TABLES:
        with suppress(OSError), table.open(encoding="ascii") as rows:
            for row in rows:
                _, local, remote, state, _, _, _, uid, *_ = row.split()
                if (local[-5:], remote[-5:]) == ends and state == ESTABLISHED:
                    return _name(int(uid))
    return None


def _name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
