"""Structured logs and Prometheus metrics. Neither holds a member's name or a report."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ldp_client.core.responder import Verdict
from ldp_client.transport.link import split_address
from ldp_common.errors import InputError
from ldp_server.service.storage.aggregator import StoredAggregator


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("ldp_server").setLevel(logging.INFO)


@contextmanager
def serve_metrics(
    aggregator: StoredAggregator, address: str, expiry: Callable[[], datetime]
) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Metrics(aggregator, expiry))
    ProcessCollector(registry=registry)
    host, port = split_address(address)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {address}: {error.strerror}") from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


@dataclass(eq=False)
class _Metrics(Collector):
    aggregator: StoredAggregator
    expiry: Callable[[], datetime]

    def collect(self) -> list[Metric]:
        reports = CounterMetricFamily(
            "ldp_reports", "Authentic reports, by verdict.", labels=["study", "verdict"]
        )
        rounds = GaugeMetricFamily("ldp_round", "The latest round.", labels=["study"])
        waiting = GaugeMetricFamily("ldp_waiting", "Reports still expected.", labels=["study"])
        failed = GaugeMetricFamily("ldp_failed", "1 if the study failed.", labels=["study"])
        turnout = GaugeMetricFamily("ldp_turnout", "The share who joined.", labels=["study"])
        for study in list(self.aggregator.studies.values()):
            name, current = study.engine.study.name, study.engine.open_round
            for verdict in Verdict:
                reports.add_metric([name, verdict.name.lower()], study.intake.verdicts[verdict])
            rounds.add_metric([name], len(study.engine.rounds))
            waiting.add_metric([name], current.missing if current else 0)
            failed.add_metric([name], study.engine.failure is not None)
            turnout.add_metric([name], study.engine.turnout)
        refusals = CounterMetricFamily(
            "ldp_refusals", "Requests that were refused whole.", self.aggregator.refusals
        )
        expires = GaugeMetricFamily(
            "ldp_certificate_expiry_timestamp_seconds",
            "When the TLS certificate expires.",
            self.expiry().timestamp(),
        )
        broker = GaugeMetricFamily(
            "ldp_broker_down", "1 while the broker is away.", self.aggregator.broker_is_down
        )
        return [reports, rounds, waiting, failed, turnout, refusals, expires, broker]
