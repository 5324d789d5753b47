"""The versioned API: what every resource shares, and the resources of the oracle."""
