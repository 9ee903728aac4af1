"""A model of how long a client's traffic takes on a link. Nothing here is measured."""

from dataclasses import dataclass

from simulator.runs.results import Result

OPENING_EXCHANGES = 5  # TCP, TLS, the study's terms, the roster and the first plan


@dataclass(frozen=True)
class LinkProfile:
    title: str
    up: float  # bits a second
    down: float
    round_trip: float  # seconds

    def seconds(self, bytes_up: float, bytes_down: float, exchanges: float) -> float:
        return 8 * (bytes_up / self.up + bytes_down / self.down) + exchanges * self.round_trip


# Assumed round figures, by their column in results.csv.
LINKS = {
    "modelled_seconds_wifi": LinkProfile("Wi-Fi", 20e6, 50e6, 0.02),
    "modelled_seconds_4g": LinkProfile("4G", 5e6, 20e6, 0.06),
    "modelled_seconds_nbiot": LinkProfile("NB-IoT", 20e3, 25e3, 1.5),
}


def link_figures(result: Result) -> dict[str, float]:
    """For a new device, which makes one exchange for each report. Empty without clients."""
    if result["trust"] != "local":
        return {}
    reports = sum(past["reported"] for past in result["per_round"])
    exchanges = OPENING_EXCHANGES + reports / result["original"]["nodes"]
    download = result["download_bytes_mean"] + result["roster_bytes"]
    traffic = result["upload_bytes_mean"], download, exchanges
    modelled = {column: link.seconds(*traffic) for column, link in LINKS.items()}
    return {"exchanges_mean": exchanges} | modelled
