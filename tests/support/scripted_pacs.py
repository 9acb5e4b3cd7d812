"""A PACS that answers each C-STORE as a test tells it to."""

from contextlib import contextmanager

from pydicom.dataset import Dataset
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, StoragePresentationContexts, evt


@contextmanager
def scripted_pacs(settings, answer):
    """`answer(dataset)` gives a status, or a status and a comment."""

    def store(event):
        status = Dataset()
        said = answer(event.dataset)
        status.Status, status.ErrorComment = said if isinstance(said, tuple) else (said, "")
        return status

    entity = AE(settings["ae_title"])
    for context in StoragePresentationContexts:
        entity.add_supported_context(context.abstract_syntax, ALL_TRANSFER_SYNTAXES)
    address = settings["host"], settings["port"]
    server = entity.start_server(address, block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        yield
    finally:
        server.shutdown()
