"""Edge arrays and the random graph generators that methods share."""
