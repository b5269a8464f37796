"""Reading a witness: its ``points``, the ``escapes``, its ``dust``, and the ``table``."""
