"""Who may add to the queue, and where in it their message goes.

A visitor counts twice: as a browser, known by a cookie, and as an address. A browser's allowance is one person's. An
address's is a classroom's, and is all that holds back a program which drops the cookie. Neither is written to disk.

The order is that of fair queueing: a message is due when it would be done if its sender had a worker to themselves.
So nobody waits behind another's pile, and since no due time ever moves, nobody waits for ever.
"""

import ipaddress
import math
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from starlette.exceptions import HTTPException


@dataclass(frozen=True)
class Allowance:
    waiting: int
    """Messages that may be unfinished at once."""
    hourly: int
    whose: str
    """As a refusal names the sender."""


PER_BROWSER = Allowance(waiting=3, hourly=30, whose="this browser")
PER_ADDRESS = Allowance(waiting=60, hourly=600, whose="this network")
MOST_WAITING = 200
LEAST_FREE_BYTES = 500_000_000
"""Room for the jobs that are under way, and for the database."""
RETRY_SECONDS = 60
_HOUR_SECONDS = 3600
_OWN_WORK_WEIGHT = 5
"""A person's own work counts so many times their network's, which lets short messages pass long ones in a classroom."""
_IPV6_NETWORK_BITS = 64
"""One connection has all the addresses that share so many."""


@dataclass(frozen=True)
class Visitor:
    address: str
    browser: str
    """Empty without the cookie."""


@dataclass(frozen=True)
class _Send:
    visitor: Visitor
    entry_id: str
    time: float


def network_of(host: str) -> str:
    """What counts as one address."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    if address.ipv4_mapped:
        return str(address.ipv4_mapped)
    return str(ipaddress.IPv6Network((int(address), _IPV6_NETWORK_BITS), strict=False))


class Admission:
    """Remembers the last hour's messages. Its caller holds a lock."""

    def __init__(self) -> None:
        self._sends: deque[_Send] = deque()

    def admit(self, visitor: Visitor, work: float, unfinished: Mapping[str, float]) -> float:
        """Returns in how many seconds the message is due, or refuses it.

        `work` is its estimated seconds, and `unfinished` has those of the queue's entries, by id.
        """
        while self._sends and time.monotonic() - self._sends[0].time >= _HOUR_SECONDS:
            self._sends.popleft()
        of_address = [send for send in self._sends if send.visitor.address == visitor.address]
        of_browser = [send for send in self._sends if visitor.browser and send.visitor.browser == visitor.browser]
        _require_allowance(of_browser, PER_BROWSER, unfinished)
        _require_allowance(of_address, PER_ADDRESS, unfinished)
        own_work = work + sum(unfinished.get(send.entry_id, 0) for send in of_browser)
        network_work = sum(unfinished.get(send.entry_id, 0) for send in of_address)
        return _OWN_WORK_WEIGHT * own_work + network_work

    def record(self, visitor: Visitor, entry_id: str) -> None:
        self._sends.append(_Send(visitor, entry_id, time.monotonic()))


def _require_allowance(sends: list[_Send], allowance: Allowance, unfinished: Mapping[str, float]) -> None:
    if len(sends) >= allowance.hourly:
        seconds = math.ceil(sends[0].time + _HOUR_SECONDS - time.monotonic())
        minutes = math.ceil(seconds / 60)
        advice = f"{len(sends)} messages have come from {allowance.whose} within an hour; try again in {minutes} min."
        raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, advice, {"Retry-After": str(seconds)})
    waiting = sum(send.entry_id in unfinished for send in sends)
    if waiting >= allowance.waiting:
        advice = f"{waiting} messages from {allowance.whose} are still being made; try again when one is ready."
        raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, advice, {"Retry-After": str(RETRY_SECONDS)})


def require_space(folder: Path, incoming_bytes: int = 0) -> None:
    """In the library's folder, and in the temporary one, where videos are made."""
    in_library = shutil.disk_usage(folder).free - incoming_bytes
    in_temporary = shutil.disk_usage(tempfile.gettempdir()).free
    if min(in_library, in_temporary) < LEAST_FREE_BYTES:
        advice = "The service is short of disk space, and takes nothing new; ask whoever runs it to free some."
        raise HTTPException(HTTPStatus.INSUFFICIENT_STORAGE, advice)
