"""A finished study's outputs. Each covers only those who joined it and stayed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.codec.reports import decode_reports
from ldp_client.core.epsilon import UNIT
from ldp_client.transport.signing import digest
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import Record
from ldp_common.arrays import Flags
from ldp_common.errors import InputError
from ldp_common.files import write_atomically
from ldp_server.engine.release import Release
from ldp_server.export.edge_lists import edge_list
from ldp_server.export.release import among_joined, check_folder, write_release
from ldp_server.export.tables import member_table, numbers
from ldp_server.queries.answer import Answer
from ldp_server.service.storage.arrays import decode_release
from ldp_server.service.storage.progress import joined_in
from ldp_server.service.storage.store import Store, names_in


@dataclass(frozen=True, eq=False)
class Outputs:
    store: Store
    terms: StudyTerms
    last_round: int
    release: Release
    names: list[str]
    joined: Flags

    @classmethod
    def of(cls, store: Store, terms: StudyTerms) -> Outputs:
        with store.log() as log:
            [(record, data)] = log.events(terms.number, Record.KIND_RELEASE)
            names, joined = names_in(log, terms), joined_in(log, terms)
        release = decode_release(data)
        return cls(store, terms, record.round, release, names, release.covers(joined))

    def answer(self) -> Answer:
        """What a query found."""
        studies = [terms.study for terms in self.store.all_terms()]
        epsilon_device = self.terms.message.epsilon_device / UNIT
        return Answer.of(self.release, epsilon_device, *self._turnout(), studies)

    def suspects(self) -> list[str]:
        """Members whose reports the others contradict. For the operator, and in no release."""
        places = [] if self.release.suspects is None else self.release.suspects.tolist()
        return [self.names[place] for place in places if self.joined[place]]

    def write_part(self, path: Path, part: str = "graph", overwrite: bool = False) -> None:
        """Write the graph, the communities or the degrees, and log that it was done."""
        names, release = among_joined(self.names, self.release, self.joined)
        if part == "graph":
            text = b"".join(edge_list(names, release.links))
        elif (estimates := getattr(release, part)) is not None:
            text = member_table(names, numbers(estimates))
        else:
            raise InputError(f"{self.terms.message.method} estimates no {part}")
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        if path.is_file() and not overwrite and path.read_bytes() != text:
            raise InputError(f"{path} exists; choose another name, or pass --force")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._log_export(text)
        if path.exists() and not path.is_file():  # a pipe or a terminal
            path.write_bytes(text)
        else:
            write_atomically(path.resolve(), text)

    def write_folder(self, folder: Path, overwrite: bool = False) -> dict[str, Any]:
        """Write the release folder, and return what its `release.json` holds."""
        check_folder(folder, overwrite)
        names, release = among_joined(self.names, self.release, self.joined)
        self._log_export(b"".join(edge_list(names, release.links)))
        return write_release(
            folder,
            self.names,
            self.release,
            method=self.terms.message.method,
            epsilon_device=self.terms.message.epsilon_device / UNIT,
            joined=self.joined,
            force=overwrite,
        )

    def _turnout(self) -> tuple[int, int]:
        """How many were asked to join, and how many stayed and gave every report asked of them."""
        number, complete = self.terms.number, self.joined.copy()
        with self.store.log() as log:
            for record, plan in list(log.events(number, Record.KIND_PLAN)):
                owing = decode_plan(plan, len(complete)).asked.copy()
                for _, data in log.events(number, Record.KIND_REPORTS, only_round=record.round):
                    owing[decode_reports(data).members] = False
                complete &= ~owing
            return log.records(number, Record.KIND_PLAN)[0].count, int(complete.sum())

    def _log_export(self, text: bytes) -> None:
        if not self.store.database.is_read_only:
            with self.store.log(write=True) as log:
                kind, study = Record.KIND_EXPORT, self.terms.number
                log.append(Record(kind=kind, study=study, round=self.last_round), digest(text))
