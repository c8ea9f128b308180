"""The agents' wire protocols, translated to and from the protocol-independent events."""
