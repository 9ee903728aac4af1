"""The tuned constants of cascade. docs/cascade.md says what each part does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sorting:
    """The best connected, up to this share of the volume, are a scaffold and those it sorts."""

    volume: float
    scaffold_share: float


@dataclass(frozen=True)
class Config:
    # The budget. Degrees get this share, over the root of epsilon times the mean degree.
    degree_share: float = 0.8
    most_for_degrees: float = 0.4
    most_for_pilot: float = 0.02
    # The check aims at this standard error of modularity, from about this many members.
    check_error: float = 0.04
    check_members: int = 100_000
    check_groups: int = 16
    most_for_check: float = 0.03

    # A hub's degree is above this times the root of the degrees' sum, where random wiring
    # starts to repeat edges. Beyond `unaudited_hubs`, random witnesses confirm each claim first.
    hub_level: float = 0.8
    unaudited_hubs: int = 64
    witnesses: int = 4000
    refuting_deviations: float = 4.0

    # The core: each degree is this many deviations above the noise in a row of bits.
    core_margin: float = 1.7
    smallest_core: int = 50
    most_false_ones: int = 500_000
    # Below this ratio of the mean degree inside a core to that noise, bits show no blocks.
    least_signal: float = 0.75
    ample_signal: float = 1.3  # a core below this takes more members, if that raises it
    # A core with less of the volume than this is replaced by several, which a scaffold sorts.
    least_core_volume: float = 0.2
    clear_signal: float = 5.0  # with sorted cores this clear, the volume above is doubled
    sorting: Sorting = Sorting(volume=0.5, scaffold_share=0.45)
    # Where devices come and go, the waves have one day, so they need more of a start from cores.
    rolling_sorting: Sorting = Sorting(volume=0.6, scaffold_share=0.3)
    sorting_turnout: float = 0.8  # the rest of those to be sorted then open the waves
    scaffold_seed_volume: float = 0.004
    scaffold_waves: int = 30
    # Labels grow from chance while they are fewer than contacts * (e^epsilon - 1). The share used.
    growth_margin: float = 0.5
    most_cores: int = 120
    seed_volume: float = 0.02

    # Finding blocks in a core.
    least_belief: float = 0.5
    sweeps: int = 45
    refinements: int = 9
    smallest_block: int = 5
    fewest_spares: int = 6
    spare_power: float = 1.5  # spares follow this power of the share of the volume left unlisted

    # Waves are equal steps in the root of the volume asked so far.
    waves: int = 100
    fewest_waves: int = 25
    sure: float = 0.6
    always_listed: float = 0.75
    # The unsure answer again once the listed volume has grown by this factor, and by this share.
    retry_growth: float = 2.0
    retry_share: float = 0.15
    cohorts: int = 4
    # Two blocks are merged only if their link has this share of their own affinities.
    closeness: float = 0.35
    resolution: float = 2.0

    # The likelihood, and the priors on its parameters.
    count_shape: float = 2.5
    densest: float = 0.95
    # The share of a block's edges that stay inside it: the prior, the least, and for a new block.
    inside: float = 0.5
    least_inside: float = 0.6
    new_inside: float = 0.8
    link_z2: float = 6.0
    least_background: float = 0.03
    # The prior on a block's size lies between these multiples of the mean size.
    least_share: float = 0.3
    greatest_share: float = 1.8

    # From the fit to the graph.
    refits: int = 5
    size_handicap: float = 0.7  # times a community's share of the members
    least_evidence: float = 20.0
    # Of the edges that random mixing would give: what each misplaced share of the volume adds to
    # the background, and what is always left of it, so that no community is cut off.
    false_background: float = 0.25
    last_background: float = 0.0002
    unfound_odds: float = 2.0
    spare_openness: float = 15.0
    clustering_slope: float = 0.28


CONFIG = Config()
