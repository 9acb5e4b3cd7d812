"""What crosses between machines: the link's protocol, API bodies, bundles, hub codes and certificate pins."""
