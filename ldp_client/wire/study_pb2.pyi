from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Plan(_message.Message):
    __slots__ = ("study", "round", "nodes", "cells", "questions")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    study: str
    round: int
    nodes: int
    cells: bytes
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    def __init__(self, study: _Optional[str] = ..., round: _Optional[int] = ..., nodes: _Optional[int] = ..., cells: _Optional[bytes] = ..., questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("kind", "epsilon", "asked", "groups", "oriented", "keep", "gaussian", "sparse", "links", "centre", "choices")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Question.Kind]
        KIND_COUNTS: _ClassVar[Question.Kind]
        KIND_BITS: _ClassVar[Question.Kind]
        KIND_TRIANGLES: _ClassVar[Question.Kind]
        KIND_LABEL: _ClassVar[Question.Kind]
        KIND_ARCS: _ClassVar[Question.Kind]
        KIND_MUTUAL: _ClassVar[Question.Kind]
    KIND_UNSPECIFIED: Question.Kind
    KIND_COUNTS: Question.Kind
    KIND_BITS: Question.Kind
    KIND_TRIANGLES: Question.Kind
    KIND_LABEL: Question.Kind
    KIND_ARCS: Question.Kind
    KIND_MUTUAL: Question.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    ORIENTED_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    GAUSSIAN_FIELD_NUMBER: _ClassVar[int]
    SPARSE_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    CENTRE_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    kind: Question.Kind
    epsilon: int
    asked: bytes
    groups: _containers.RepeatedScalarFieldContainer[int]
    oriented: bool
    keep: int
    gaussian: bool
    sparse: bool
    links: bytes
    centre: int
    choices: int
    def __init__(self, kind: _Optional[_Union[Question.Kind, str]] = ..., epsilon: _Optional[int] = ..., asked: _Optional[bytes] = ..., groups: _Optional[_Iterable[int]] = ..., oriented: _Optional[bool] = ..., keep: _Optional[int] = ..., gaussian: _Optional[bool] = ..., sparse: _Optional[bool] = ..., links: _Optional[bytes] = ..., centre: _Optional[int] = ..., choices: _Optional[int] = ...) -> None: ...

class Reports(_message.Message):
    __slots__ = ("study", "round", "member_steps", "sizes", "data")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    MEMBER_STEPS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    study: str
    round: int
    member_steps: _containers.RepeatedScalarFieldContainer[int]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, study: _Optional[str] = ..., round: _Optional[int] = ..., member_steps: _Optional[_Iterable[int]] = ..., sizes: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...
