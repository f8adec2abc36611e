"""VDA 5050 messages (2.0, 2.1 and 3.0) as rows of an event log, and as vehicles' states.

A vehicle sends its whole state several times a second, and lists an action until its next order.
Each attempt at an action is a row, and so is each order.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ...tabulation import counted
from ..tables.frames import Record
from ..tables.table import heading_key
from .messages import HeardRobots, Message, RobotState, number, part, parts

_STATE_KEYS = frozenset({"actionStates", "action_states", "ActionStates", "actionState"})
_OTHER_KEYS = frozenset({"connectionState", "connection_state", "instantActions"})
_ORDER_LISTS = ("actionstates", "actionstate")
_LISTS = (*_ORDER_LISTS, "instantactionstates", "zoneactionstates")
_WATCHED = (*_LISTS, "orderid", "orderupdateid", "lastnodeid", "errors", "operatingmode", "driving")

_AT_WORK = ("INITIALIZING", "RUNNING", "PAUSED")
_ENDED = ("FINISHED", "FAILED")
_STOPPING_LEVELS = ("CRITICAL", "FATAL")
_CLEARING_MODES = ("MANUAL", "SERVICE", "TEACHIN", "TEACH_IN", "STARTUP")
_CLEARING_ACTIONS = ("cancelOrder", "startHibernation")
_PROTOCOL = re.compile(
    "cancelOrder|(start|stop)(Pause|Hibernation)|shutdown|(state|factsheet)Request|logReport"
    "|(download|enable|delete)(Map|ZoneSet)|clear(Instant|Zone)Actions|init(ialize)?Position"
    "|trigger|retry|skipRetry|updateCertificate"
)
"""The actions by which a vehicle is managed, which are no work."""

_REMEMBERED = 32
"""How many of a vehicle's actions are known again, beyond those that it lists."""
_MAX_ORDERED = 1000
_UUID = re.compile(r"(?i)[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}")
_LACKS_ORDERS = (
    "passed over work whose states give no actionType; the orders are needed too, "
    "so include the order and instantActions topics"
)

Row = dict[str, Any]


@dataclass(eq=False)
class _ActionState:
    id: str
    kind: str = ""
    place: Any = None
    is_instant: bool = False
    lines: list[int] = field(default_factory=list)
    """Where it was ordered, and where its status changed."""
    case: Any = None
    status: str = ""
    began: Row | None = None
    """The fields of its row that were known as its latest attempt began."""
    first_began: Row | None = None
    """The same as it ceased to wait, if it was seen to."""
    failure: Row | None = None
    """The end and the cause of its latest attempt, if that failed."""
    is_called_off: bool = False
    """It was ended from outside, and not because an update of the order replaced it."""

    def gives_way_to(self, kind: str, status: str, case: Any) -> bool:
        """Whether an entry under its id is of another action. Two publishers may repeat a UUID."""
        if kind and kind != self.kind:
            return True
        if status in _ENDED or (case == self.case and _UUID.fullmatch(self.id)):
            return False
        return self.status in _ENDED or not (case == self.case or self.is_instant)


@dataclass
class _Order:
    case: Any
    began: Row
    lines: list[int] = field(default_factory=list)
    """Where the vehicle's state changed, up to the order's end."""
    actions: list[_ActionState] = field(default_factory=list)
    destination: Any = None
    travels: bool = False
    has_started: bool = False
    has_ended: bool = False
    is_idle: bool = False
    """Nothing of it is left to do. A vehicle keeps an order that has failed."""

    @property
    def pick(self) -> _ActionState | None:
        """The first, if it is a transport."""
        first = {action.kind: action for action in reversed(self.actions)}
        return first.get("pick") if "drop" in first else None

    @property
    def process(self) -> str:
        return "transport" if self.pick else "moving"

    def row(self, outcome: str, ending: Row) -> Row:
        """A transport goes from its first pick to its last drop, and the drive to it is no part."""
        process = self.process if all(action.kind for action in self.actions) else ""
        row = {"process": process, "case": self.case, "instance": self.case, "outcome": outcome}
        row |= {**self.began, "dropoff": self.destination}
        if pick := self.pick:
            drop = next(action for action in reversed(self.actions) if action.kind == "drop")
            row |= pick.first_began or {}
            row |= {"place": pick.place, "dropoff": drop.place or self.destination}
        return row | ending


class _Vehicle:
    def __init__(self) -> None:
        self.line = 0
        self.state: Message = {}
        """Its latest state, and the line of that."""
        self.arrival: Message = {}
        """Its first state at its last node."""
        self.is_offline = False
        self.order: _Order | None = None
        self.actions: dict[str, _ActionState] = {}
        self.ordered: dict[str, _ActionState] = {}
        """What orders have said of actions, which a state need not repeat."""
        self._seen: list[Any] = []

    def take(self, line: int, state: Message) -> list[Row]:
        """Take its next state, and give the rows of what that is the first to end."""
        before, self.state, self.line, self.is_offline = self.state, state, line, False
        seen = [bool(state.get("nodestates")), *map(state.get, _WATCHED)]
        if seen == self._seen:
            return []
        self._seen = seen
        if state.get("lastnodeid") != before.get("lastnodeid"):
            self.arrival = state
        listed = self._listed(before)
        is_cleared = _mode(state) in _CLEARING_MODES or any(
            action.status not in _ENDED and _status(entry) not in ("WAITING", "FAILED")
            for action, entry in listed
            if action.kind in _CLEARING_ACTIONS
        )
        is_update = state.get("orderupdateid") != before.get("orderupdateid")
        rows = [row for each in listed for row in self._advance(*each, is_cleared, is_update)]
        if self.order and self.order.case != state.get("orderid"):
            rows += self._end_order(self.order, is_replaced=True)
            self.order = None
        return rows + self._follow_order(before, is_cleared, is_update)

    def take_actions(self, line: int, message: Message) -> None:
        """Take an `order` or `instantActions` message."""
        for holder in [message, *parts(message.get("nodes")), *parts(message.get("edges"))]:
            node = _fields(holder).get("nodeid")
            for action in _objects(_first(holder, "actions", "instantactions")):
                key, kind = _id(action), _kind(action)
                self.ordered[key] = _ActionState(key, kind, node, holder is message, [line])
        _forget_oldest(self.ordered, _MAX_ORDERED)

    def now(self, name: str) -> RobotState:
        state, order = self.state, self.order
        if not state:
            return RobotState(name, offline=self.is_offline)
        stop = str(_first(_fields(part(state, "safetystate")), "estop", "activeemergencystop"))
        pose = part(self.arrival, "agvposition") or part(self.arrival, "mobilerobotposition")
        x, y = number(pose.get("x")), number(pose.get("y"))
        known = RobotState(
            name,
            number(_time(state)),
            str(_first(state, "lastnodeid")) or None,
            None if x is None or y is None else (x, y),
            number(_situation(state)["battery"]),
            work="",
            offline=self.is_offline,
            # An AUTOACK stop is that of a protective field, and clears by itself.
            faulted=bool(_stopping_errors(state)) or stop.upper() in ("MANUAL", "REMOTE"),
            manual=_mode(state) in (*_CLEARING_MODES, "INTERVENED"),
        )
        if order is None or order.is_idle:
            return known
        pick = order.pick
        since = number(((pick and pick.first_began) or order.began)["start"])
        if since and pick and pick.status == "WAITING":  # All its work is still ahead.
            since = max(since, number(_time(self.arrival)) or since)
        return known._replace(work=order.process, since=since)

    def _listed(self, before: Message) -> list[tuple[_ActionState, Message]]:
        """Each action that the state lists, with its entry there."""
        entries = {
            _id(entry): (entry, key not in _ORDER_LISTS)
            for key in _LISTS
            for entry in _objects(self.state.get(key))
        }
        case = self.state.get("orderid")
        if case != before.get("orderid"):  # Any id but a UUID may be used again by the next order.
            self.actions = {
                key: action
                for key, action in self.actions.items()
                if key in entries or _UUID.fullmatch(key)
            }
        listed = []
        for key, (entry, is_instant) in entries.items():
            ordered = self.ordered.get(key) or _ActionState(key)
            kind, action = _kind(entry) or ordered.kind, self.actions.pop(key, None)
            if not action or action.gives_way_to(kind, _status(entry), case):
                kind = kind or str(_first(entry, "actiondescription", "actiondescriptor"))
                is_instant |= ordered.is_instant or bool(_PROTOCOL.fullmatch(kind))
                lines = [*ordered.lines, *(action.lines[-1:] if action else ())]
                # An instant action stays listed, so it may have ended during any earlier order.
                its_case = None if is_instant and not before and _status(entry) in _ENDED else case
                action = _ActionState(key, kind, ordered.place, is_instant, lines, its_case)
            self.actions[key] = action
            listed.append((action, entry))
        _forget_oldest(self.actions, len(entries) + _REMEMBERED)
        return listed

    def _advance(
        self, action: _ActionState, entry: Message, is_cleared: bool, is_update: bool
    ) -> Iterator[Row]:
        """Give an action its new status, and the row of the attempt that this ends."""
        was, status, state = action.status, _status(entry), self.state
        if was in _ENDED or status == was:
            return
        action.status = status
        action.lines.append(self.line)
        if status in _ENDED:
            self.ordered.pop(action.id, None)
        if was == "WAITING" and status in (*_AT_WORK, "FINISHED"):
            action.first_began = action.first_began or _situation(state)
        if status in _AT_WORK and was not in _AT_WORK:
            action.began, action.failure = _situation(state), None
            action.place = action.place or state.get("lastnodeid")
        if status not in (*_ENDED, "RETRIABLE") or was == "RETRIABLE":
            return
        ending, outcome = {"end": _time(state)}, "FINISHED"
        if status != "FINISHED":
            # The standard has a vehicle say FAILED of whatever it drops, for any reason.
            errors = [error for error in _errors(state) if action.id in _refers(error, "actionid")]
            never_began = was == "WAITING" and status == "FAILED" and not errors
            if never_began or (is_cleared and status == "FAILED" and not (errors and action.began)):
                action.is_called_off, outcome = is_cleared or not is_update, "canceled"
            else:
                cause = _first(entry, "resultdescription", "actionresult")
                ending["cause"] = errors[0].get("errortype") if errors else cause
                action.failure, outcome = ending, "FAILED"
        if action.began or outcome != "canceled":
            action.place = action.place or state.get("lastnodeid")
            began = action.began or _situation(state) | {"start": None}
            fields = {"process": action.kind, "case": action.case, "outcome": outcome}
            yield fields | began | {"instance": action.id} | ending

    def _follow_order(self, before: Message, is_cleared: bool, is_update: bool) -> list[Row]:
        """Begin, go on with or end the order that the state names."""
        state, order = self.state, self.order
        case, nodes = state.get("orderid"), _objects(state.get("nodestates"))
        own = [each for each in self.actions.values() if each.case == case and not each.is_instant]
        unended = [action for action in own if action.status not in _ENDED]
        is_idle = not (nodes or unended)
        if order is None or (order.is_idle and is_update):  # An update may extend a finished order.
            if is_idle or case in (None, ""):
                return []
            has_passed = nodes and (number(nodes[0].get("sequenceid")) or 0) > 2  # 0, 2, 4, …
            is_late = order is None and (has_passed or len(unended) < len(own))
            began = _situation(state) | ({"start": None} if is_late else {})
            earlier = order.lines[-2:] if order else []
            order = self.order = _Order(case, began, earlier, own if order is None else [])
            before = state
        was_idle, order.is_idle = order.is_idle, order.is_idle or is_idle
        if not order.has_ended or order.is_idle != was_idle:
            order.lines.append(self.line)
        if order.has_ended:
            return []
        order.actions += [action for action in unended if action not in order.actions]
        if nodes or is_update:
            order.destination = nodes[-1].get("nodeid") if nodes else None
        here = state.get("lastnodeid")
        has_moved = bool(state.get("driving")) or here != before.get("lastnodeid")
        order.travels |= has_moved or any(node.get("nodeid") != here for node in nodes)
        order.has_started |= has_moved or any(action.began for action in order.actions)
        return self._end_order(order, self._new_error(before), is_cleared)

    def _new_error(self, before: Message) -> Message | None:
        """An error that has just stopped the order. That of a retriable action has not, yet."""
        known = [error.get("errortype") for error in _stopping_errors(before)]
        retriable = {key for key, action in self.actions.items() if action.status == "RETRIABLE"}
        for error in _stopping_errors(self.state):
            is_ours = _refers(error, "orderid") <= {str(self.state.get("orderid"))}
            is_ours &= retriable.isdisjoint(_refers(error, "actionid"))
            if is_ours and error.get("errortype") not in known:
                return error
        return None

    def _end_order(
        self,
        order: _Order,
        error: Message | None = None,
        is_cleared: bool = False,
        *,
        is_replaced: bool = False,
    ) -> list[Row]:
        """The order's row, if it ends now. One that stays in its place is only its actions."""
        settled = (each for each in order.actions if each.status in _ENDED or is_replaced)
        failures = [action.failure for action in settled if action.failure]
        if order.has_ended or not (failures or error or is_cleared or is_replaced or order.is_idle):
            return []
        order.has_ended, ending = True, {"end": _time(self.state)}
        if error and not failures:
            return [order.row("FAILED", ending | {"cause": error.get("errortype")})]
        if not (order.travels or order.pick):
            return []
        if failures:
            return [order.row("FAILED", failures[0])]
        has_arrived = order.destination in (None, self.state.get("lastnodeid"))
        is_done = all(each.status in _ENDED and not each.is_called_off for each in order.actions)
        if has_arrived and is_done and not is_cleared:
            order.destination = self.state.get("lastnodeid")
            return [order.row("FINISHED", ending)]
        return [order.row("canceled", ending)] if order.has_started else []


def is_vda5050(message: Message) -> bool:
    """Whether a message is a vehicle's state or connection, or gives it something to do."""
    if not (_STATE_KEYS.isdisjoint(message) and _OTHER_KEYS.isdisjoint(message)):
        return True
    has_serial = "serialNumber" in message or "serial_number" in message
    is_order = "nodes" in message and (has_serial or "edges" in message)
    return is_order or (has_serial and isinstance(message.get("actions"), list))


class VehicleTracker:
    """Follows any number of vehicles, and reports each action and order once, when it ends."""

    def __init__(self, names: HeardRobots) -> None:
        self._names = names
        self._vehicles: dict[str, _Vehicle] = {}
        self._protocol = Counter[str]()
        self.warnings: set[str] = set()

    def take(self, line: int, written: Message) -> Iterator[Record]:
        """Take the next message, and give the rows of what it ends."""
        message = _fields(written)
        *_, maker, serial, _ = ["", "", "", *str(message.get("topic") or "").split("/")]
        maker = str(message.get("manufacturer") or maker)
        name = self._names.name(str(message.get("serialnumber") or serial), maker, line)
        vehicle = self._vehicles.get(name) or self._vehicles.setdefault(name, _Vehicle())
        if not _STATE_KEYS.isdisjoint(written):
            for row in vehicle.take(line, message):
                if _PROTOCOL.fullmatch(row["process"]):
                    self._protocol[row["process"]] += 1
                elif row["process"]:
                    yield line, {"robot": name, **row, "manufacturer": maker}
                else:
                    self.warnings.add(_LACKS_ORDERS)
        elif "connectionstate" in message:
            vehicle.is_offline = str(message["connectionstate"]).upper() != "ONLINE"
        else:
            vehicle.take_actions(line, message)
            return
        self._names.news[name] = lambda: vehicle.now(name)

    def notes(self) -> list[str]:
        notes, vehicles = [], self._vehicles.values()
        if self._protocol:
            counts = ", ".join(f"{count:,} {kind}" for kind, count in self._protocol.items())
            notes.append(f"passed over the protocol's own actions: {counts}")
        unended = {
            "action": sum(a.status not in _ENDED for v in vehicles for a in v.actions.values()),
            "order": sum(not vehicle.order.has_ended for vehicle in vehicles if vehicle.order),
        }
        if waiting := [counted(count, noun) for noun, count in unended.items() if count]:
            notes.append(f"passed over {' and '.join(waiting)} that had not ended")
        return notes

    def lines(self) -> set[int]:
        """The lines that bring a new reader to where this one is."""
        lines: set[int] = set()
        for vehicle in self._vehicles.values():
            work = (*vehicle.ordered.values(), *vehicle.actions.values(), vehicle.order)
            lines.update([vehicle.line], *(each.lines for each in work if each))
        return lines - {0}


def _forget_oldest(remembered: dict[str, Any], size: int) -> None:
    while len(remembered) > size:
        del remembered[next(iter(remembered))]


def _fields(message: Message) -> Message:
    """An object whose keys are as `heading_key` has them, since makers differ in letter case."""
    return {heading_key(str(key)): value for key, value in message.items()}


def _objects(listed: object) -> list[Message]:
    """The `_fields` of each object in a list. One dialect has a lone object in a list's place."""
    return list(map(_fields, [listed] if isinstance(listed, dict) else parts(listed)))


def _first(fields: Message, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), "")


def _id(action: Message) -> str:
    return str(_first(action, "actionid", "id") or _kind(action))


def _kind(action: Message) -> str:
    return str(_first(action, "actiontype", "command", "type"))


def _status(action: Message) -> str:
    return str(_first(action, "actionstatus", "state", "status")).upper()


def _mode(state: Message) -> str:
    return str(state.get("operatingmode")).upper()


def _time(state: Message) -> Any:
    """In seconds since 1970, or else as it is written. The standard's times are in UTC."""
    written = _first(state, "timestamp", "tst")
    if count := number(written):
        return count / 1000 if count > 1e11 else count
    try:
        moment = datetime.fromisoformat(str(written))
    except ValueError:
        return written
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _situation(state: Message) -> Row:
    """The fields of work that begins in a state."""
    battery = _fields(part(state, "batterystate") or part(state, "powersupply"))
    charge = _first(battery, "batterycharge", "stateofcharge")
    return {"start": _time(state), "place": state.get("lastnodeid"), "battery": charge}


def _errors(state: Message) -> list[Message]:
    return _objects(state.get("errors"))


def _stopping_errors(state: Message) -> list[Message]:
    """Those that keep a vehicle from its order. UNSUPPORTED_PARAMETER only refuses a message."""
    return [
        error
        for error in _errors(state)
        if str(error.get("errorlevel")).upper() in _STOPPING_LEVELS
        and error.get("errortype") != "UNSUPPORTED_PARAMETER"
    ]


def _refers(error: Message, key: str) -> set[str]:
    """The ids of one kind, such as `actionid`, that an error refers to."""
    return {
        str(reference.get("referencevalue"))
        for reference in _objects(error.get("errorreferences"))
        if heading_key(str(reference.get("referencekey"))) == key
    }
