"""A real device: one member, a lifetime budget and a folder of durable state."""
