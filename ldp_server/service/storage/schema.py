"""The store's tables. A study is its records in the log, and resumes by replaying them."""

from ldp_common.database import Schema

SCHEMA = Schema(
    "store",
    version=2,
    journal_mode="WAL",
    tables="""
    CREATE TABLE members (name TEXT PRIMARY KEY, key BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE rosters (digest BLOB PRIMARY KEY, roster BLOB NOT NULL);
    -- member_keys are joined in roster order, as they were when the study began.
    CREATE TABLE studies (
        number INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, seed BLOB NOT NULL,
        round_seconds REAL NOT NULL, member_keys BLOB NOT NULL
    );
    -- The protocol's state as of each study's last plan, or its start.
    CREATE TABLE states (study INTEGER PRIMARY KEY, state BLOB NOT NULL);
    -- kind, study, round and count repeat what the signed record says, for queries.
    CREATE TABLE log (
        position INTEGER PRIMARY KEY, kind INTEGER NOT NULL, study INTEGER NOT NULL,
        round INTEGER NOT NULL, count INTEGER NOT NULL, record BLOB NOT NULL
    );
    CREATE INDEX log_by_study ON log (study, kind);
    CREATE TABLE data (position INTEGER PRIMARY KEY, data BLOB NOT NULL);
    """,
    upgrades={
        2: """
        -- A study's names, in its order. A format-1 study has them as its roster.
        CREATE TABLE names (study INTEGER PRIMARY KEY, names BLOB NOT NULL);
        -- What follows the first piece of a long value in `data` or `states`.
        CREATE TABLE pieces (
            owner TEXT, key INTEGER, start INTEGER, piece BLOB NOT NULL,
            PRIMARY KEY (owner, key, start)
        )"""
    },
)
