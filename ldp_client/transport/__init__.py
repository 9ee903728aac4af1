"""The authenticated messages of exchange.proto, and the links that carry them."""
