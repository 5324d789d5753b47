"""Job handlers that may load torch. Only a worker imports them, by name, through `oracle.jobs`."""
