"""Stubs generated from `proto/`. Do not edit: run `proto/generate`."""
