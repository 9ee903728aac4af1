"""All that a device must trust: questions, noise, mechanisms, accounting and the codec. No I/O."""
