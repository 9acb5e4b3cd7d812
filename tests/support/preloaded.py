"""What the tests' worker processes would each import for themselves."""

from importlib import import_module

from shared.runtime.libraries import silence_libraries

silence_libraries()
for name in (
    "hub.archive.verifier",
    "hub.gateway.filing",
    "spoke.encoding.job_runner",
    "cad.detect",
    "pytest",
):
    import_module(name)
