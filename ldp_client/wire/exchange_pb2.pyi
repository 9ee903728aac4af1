from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Unit(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNIT_EDGE: _ClassVar[Unit]
    UNIT_ARC: _ClassVar[Unit]
UNIT_EDGE: Unit
UNIT_ARC: Unit

class Chunk(_message.Message):
    __slots__ = ("data", "more")
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    more: bool
    def __init__(self, data: _Optional[bytes] = ..., more: _Optional[bool] = ...) -> None: ...

class Signed(_message.Message):
    __slots__ = ("body", "signature")
    BODY_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    signature: bytes
    def __init__(self, body: _Optional[bytes] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Wanted(_message.Message):
    __slots__ = ("terms", "log", "visit", "studies")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    VISIT_FIELD_NUMBER: _ClassVar[int]
    STUDIES_FIELD_NUMBER: _ClassVar[int]
    terms: str
    log: int
    visit: Visit
    studies: bool
    def __init__(self, terms: _Optional[str] = ..., log: _Optional[int] = ..., visit: _Optional[_Union[Visit, _Mapping]] = ..., studies: _Optional[bool] = ...) -> None: ...

class Studies(_message.Message):
    __slots__ = ("open", "begun")
    OPEN_FIELD_NUMBER: _ClassVar[int]
    BEGUN_FIELD_NUMBER: _ClassVar[int]
    open: _containers.RepeatedScalarFieldContainer[bytes]
    begun: int
    def __init__(self, open: _Optional[_Iterable[bytes]] = ..., begun: _Optional[int] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("study", "number", "method", "nodes", "epsilon_edge", "epsilon_device", "max_rounds", "roster_digest", "roster_bytes", "delta", "max_download", "unit", "keyed_roster", "label_set", "label_epsilon")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    EPSILON_EDGE_FIELD_NUMBER: _ClassVar[int]
    EPSILON_DEVICE_FIELD_NUMBER: _ClassVar[int]
    MAX_ROUNDS_FIELD_NUMBER: _ClassVar[int]
    ROSTER_DIGEST_FIELD_NUMBER: _ClassVar[int]
    ROSTER_BYTES_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    MAX_DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    KEYED_ROSTER_FIELD_NUMBER: _ClassVar[int]
    LABEL_SET_FIELD_NUMBER: _ClassVar[int]
    LABEL_EPSILON_FIELD_NUMBER: _ClassVar[int]
    study: str
    number: int
    method: str
    nodes: int
    epsilon_edge: int
    epsilon_device: int
    max_rounds: int
    roster_digest: bytes
    roster_bytes: int
    delta: int
    max_download: int
    unit: Unit
    keyed_roster: bool
    label_set: _containers.RepeatedScalarFieldContainer[str]
    label_epsilon: int
    def __init__(self, study: _Optional[str] = ..., number: _Optional[int] = ..., method: _Optional[str] = ..., nodes: _Optional[int] = ..., epsilon_edge: _Optional[int] = ..., epsilon_device: _Optional[int] = ..., max_rounds: _Optional[int] = ..., roster_digest: _Optional[bytes] = ..., roster_bytes: _Optional[int] = ..., delta: _Optional[int] = ..., max_download: _Optional[int] = ..., unit: _Optional[_Union[Unit, str]] = ..., keyed_roster: _Optional[bool] = ..., label_set: _Optional[_Iterable[str]] = ..., label_epsilon: _Optional[int] = ...) -> None: ...

class Visit(_message.Message):
    __slots__ = ("study", "member", "handle", "request", "tag")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    study: int
    member: int
    handle: bytes
    request: bytes
    tag: bytes
    def __init__(self, study: _Optional[int] = ..., member: _Optional[int] = ..., handle: _Optional[bytes] = ..., request: _Optional[bytes] = ..., tag: _Optional[bytes] = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ("purpose", "skip", "member_steps")
    class Purpose(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        PURPOSE_PLAN: _ClassVar[Request.Purpose]
        PURPOSE_NEXT_PLAN: _ClassVar[Request.Purpose]
        PURPOSE_ROSTER: _ClassVar[Request.Purpose]
        PURPOSE_DECLINE: _ClassVar[Request.Purpose]
        PURPOSE_LEAVE: _ClassVar[Request.Purpose]
    PURPOSE_PLAN: Request.Purpose
    PURPOSE_NEXT_PLAN: Request.Purpose
    PURPOSE_ROSTER: Request.Purpose
    PURPOSE_DECLINE: Request.Purpose
    PURPOSE_LEAVE: Request.Purpose
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STEPS_FIELD_NUMBER: _ClassVar[int]
    purpose: Request.Purpose
    skip: _containers.RepeatedScalarFieldContainer[int]
    member_steps: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, purpose: _Optional[_Union[Request.Purpose, str]] = ..., skip: _Optional[_Iterable[int]] = ..., member_steps: _Optional[_Iterable[int]] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ("box", "refusal")
    BOX_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    box: bytes
    refusal: bytes
    def __init__(self, box: _Optional[bytes] = ..., refusal: _Optional[bytes] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("status", "notice", "last", "counted", "come_back")
    class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATUS_OPEN: _ClassVar[Reply.Status]
        STATUS_BUSY: _ClassVar[Reply.Status]
        STATUS_PAUSED: _ClassVar[Reply.Status]
        STATUS_DONE: _ClassVar[Reply.Status]
        STATUS_FAILED: _ClassVar[Reply.Status]
        STATUS_NOT_JOINED: _ClassVar[Reply.Status]
        STATUS_LEFT: _ClassVar[Reply.Status]
    STATUS_OPEN: Reply.Status
    STATUS_BUSY: Reply.Status
    STATUS_PAUSED: Reply.Status
    STATUS_DONE: Reply.Status
    STATUS_FAILED: Reply.Status
    STATUS_NOT_JOINED: Reply.Status
    STATUS_LEFT: Reply.Status
    class Rounds(_message.Message):
        __slots__ = ("rounds",)
        ROUNDS_FIELD_NUMBER: _ClassVar[int]
        rounds: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, rounds: _Optional[_Iterable[int]] = ...) -> None: ...
    STATUS_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    COME_BACK_FIELD_NUMBER: _ClassVar[int]
    status: Reply.Status
    notice: bytes
    last: bool
    counted: Reply.Rounds
    come_back: int
    def __init__(self, status: _Optional[_Union[Reply.Status, str]] = ..., notice: _Optional[bytes] = ..., last: _Optional[bool] = ..., counted: _Optional[_Union[Reply.Rounds, _Mapping]] = ..., come_back: _Optional[int] = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ("plan",)
    PLAN_FIELD_NUMBER: _ClassVar[int]
    plan: bytes
    def __init__(self, plan: _Optional[bytes] = ...) -> None: ...

class Submission(_message.Message):
    __slots__ = ("study", "round", "member_steps", "sizes", "data")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STEPS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    study: int
    round: int
    member_steps: _containers.RepeatedScalarFieldContainer[int]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, study: _Optional[int] = ..., round: _Optional[int] = ..., member_steps: _Optional[_Iterable[int]] = ..., sizes: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("verdicts", "checkpoint", "refusal", "retry")
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    verdicts: bytes
    checkpoint: Checkpoint
    refusal: str
    retry: bool
    def __init__(self, verdicts: _Optional[bytes] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ..., refusal: _Optional[str] = ..., retry: _Optional[bool] = ...) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ("records", "head")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    records: int
    head: bytes
    def __init__(self, records: _Optional[int] = ..., head: _Optional[bytes] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("previous", "kind", "time", "study", "round", "count", "charged", "digest", "state_digest", "quota", "min_turnout")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Record.Kind]
        KIND_TERMS: _ClassVar[Record.Kind]
        KIND_PLAN: _ClassVar[Record.Kind]
        KIND_REPORTS: _ClassVar[Record.Kind]
        KIND_SEAL: _ClassVar[Record.Kind]
        KIND_RELEASE: _ClassVar[Record.Kind]
        KIND_FAILURE: _ClassVar[Record.Kind]
        KIND_EXPORT: _ClassVar[Record.Kind]
        KIND_HANDOVER: _ClassVar[Record.Kind]
        KIND_LEAVE: _ClassVar[Record.Kind]
        KIND_REVOKE: _ClassVar[Record.Kind]
        KIND_PAUSE: _ClassVar[Record.Kind]
        KIND_RESUME: _ClassVar[Record.Kind]
        KIND_EXTEND: _ClassVar[Record.Kind]
        KIND_CLOSE: _ClassVar[Record.Kind]
        KIND_CANCEL: _ClassVar[Record.Kind]
    KIND_UNSPECIFIED: Record.Kind
    KIND_TERMS: Record.Kind
    KIND_PLAN: Record.Kind
    KIND_REPORTS: Record.Kind
    KIND_SEAL: Record.Kind
    KIND_RELEASE: Record.Kind
    KIND_FAILURE: Record.Kind
    KIND_EXPORT: Record.Kind
    KIND_HANDOVER: Record.Kind
    KIND_LEAVE: Record.Kind
    KIND_REVOKE: Record.Kind
    KIND_PAUSE: Record.Kind
    KIND_RESUME: Record.Kind
    KIND_EXTEND: Record.Kind
    KIND_CLOSE: Record.Kind
    KIND_CANCEL: Record.Kind
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CHARGED_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    STATE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    QUOTA_FIELD_NUMBER: _ClassVar[int]
    MIN_TURNOUT_FIELD_NUMBER: _ClassVar[int]
    previous: bytes
    kind: Record.Kind
    time: int
    study: int
    round: int
    count: int
    charged: int
    digest: bytes
    state_digest: bytes
    quota: int
    min_turnout: int
    def __init__(self, previous: _Optional[bytes] = ..., kind: _Optional[_Union[Record.Kind, str]] = ..., time: _Optional[int] = ..., study: _Optional[int] = ..., round: _Optional[int] = ..., count: _Optional[int] = ..., charged: _Optional[int] = ..., digest: _Optional[bytes] = ..., state_digest: _Optional[bytes] = ..., quota: _Optional[int] = ..., min_turnout: _Optional[int] = ...) -> None: ...

class LogPage(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, records: _Optional[_Iterable[bytes]] = ...) -> None: ...
