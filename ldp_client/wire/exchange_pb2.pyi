from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Chunk(_message.Message):
    __slots__ = ("data", "more")
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    more: bool
    def __init__(self, data: _Optional[bytes] = ..., more: bool = ...) -> None: ...

class Signed(_message.Message):
    __slots__ = ("body", "signature")
    BODY_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    signature: bytes
    def __init__(self, body: _Optional[bytes] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Wanted(_message.Message):
    __slots__ = ("terms", "roster", "log", "notice")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    terms: str
    roster: bytes
    log: int
    notice: Subscription
    def __init__(self, terms: _Optional[str] = ..., roster: _Optional[bytes] = ..., log: _Optional[int] = ..., notice: _Optional[_Union[Subscription, _Mapping]] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("study", "number", "method", "nodes", "epsilon_edge", "epsilon_device", "max_rounds", "roster_digest", "roster_bytes", "delta", "max_download")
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
    def __init__(self, study: _Optional[str] = ..., number: _Optional[int] = ..., method: _Optional[str] = ..., nodes: _Optional[int] = ..., epsilon_edge: _Optional[int] = ..., epsilon_device: _Optional[int] = ..., max_rounds: _Optional[int] = ..., roster_digest: _Optional[bytes] = ..., roster_bytes: _Optional[int] = ..., delta: _Optional[int] = ..., max_download: _Optional[int] = ...) -> None: ...

class Subscription(_message.Message):
    __slots__ = ("study", "member_steps", "after")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STEPS_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    study: int
    member_steps: _containers.RepeatedScalarFieldContainer[int]
    after: int
    def __init__(self, study: _Optional[int] = ..., member_steps: _Optional[_Iterable[int]] = ..., after: _Optional[int] = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ("plan", "failed")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    plan: bytes
    failed: bool
    def __init__(self, plan: _Optional[bytes] = ..., failed: bool = ...) -> None: ...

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
    def __init__(self, verdicts: _Optional[bytes] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ..., refusal: _Optional[str] = ..., retry: bool = ...) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ("records", "head")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    records: int
    head: bytes
    def __init__(self, records: _Optional[int] = ..., head: _Optional[bytes] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("previous", "kind", "time", "study", "round", "count", "charged", "digest", "state_digest")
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
    KIND_UNSPECIFIED: Record.Kind
    KIND_TERMS: Record.Kind
    KIND_PLAN: Record.Kind
    KIND_REPORTS: Record.Kind
    KIND_SEAL: Record.Kind
    KIND_RELEASE: Record.Kind
    KIND_FAILURE: Record.Kind
    KIND_EXPORT: Record.Kind
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CHARGED_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    STATE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    previous: bytes
    kind: Record.Kind
    time: int
    study: int
    round: int
    count: int
    charged: int
    digest: bytes
    state_digest: bytes
    def __init__(self, previous: _Optional[bytes] = ..., kind: _Optional[_Union[Record.Kind, str]] = ..., time: _Optional[int] = ..., study: _Optional[int] = ..., round: _Optional[int] = ..., count: _Optional[int] = ..., charged: _Optional[int] = ..., digest: _Optional[bytes] = ..., state_digest: _Optional[bytes] = ...) -> None: ...

class LogPage(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, records: _Optional[_Iterable[bytes]] = ...) -> None: ...
