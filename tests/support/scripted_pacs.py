"""A PACS that answers each C-STORE as a test tells it to."""

from contextlib import contextmanager

from pydicom.dataset import Dataset
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, StoragePresentationContexts, evt

HANG_UP = -1


@contextmanager
def scripted_pacs(settings, answer, contexts=(), handlers=()):
    """`answer(dataset)` gives a status, a status and a comment, or HANG_UP. The rest is for other services."""

    def store(event):
        status = Dataset()
        said = answer(event.dataset)
        if said == HANG_UP:
            return event.assoc.abort()
        status.Status, status.ErrorComment = said if isinstance(said, tuple) else (said, "")
        return status

    entity = AE(settings["ae_title"])
    for context in StoragePresentationContexts:
        entity.add_supported_context(context.abstract_syntax, ALL_TRANSFER_SYNTAXES)
    for abstract_syntax in contexts:
        entity.add_supported_context(abstract_syntax)
    address = settings["host"], settings["port"]
    server = entity.start_server(address, block=False, evt_handlers=[(evt.EVT_C_STORE, store), *handlers])
    try:
        yield
    finally:
        server.shutdown()
