"""The bytes of plans and reports, as `proto/` specifies them."""
