"""What has really gone where, for a reader who is about to close a case."""

from collections import defaultdict

import sqlalchemy as sa

from hub.admin.export import Exporter
from hub.tables import deliveries
from shared.cases.case import Case
from shared.runtime.database import Database
from shared.wire.follow_up import PacsHolding, Whereabouts


def whereabouts(database: Database, exporter: Exporter, case: Case) -> Whereabouts:
    """Say where the originals of a case's current views are. A copy from before a correction does not count."""
    at_hub = {image.id for image in case.current_images if case.original_of(image.id)}
    delivered = defaultdict(set)
    query = sa.select(deliveries.c.pacs, deliveries.c.instance_uid).where(deliveries.c.case_id == case.id)
    with database.read() as connection:
        for pacs, instance_uid in connection.execute(query):
            delivered[pacs].add(instance_uid)
    originals = _instance_uids(exporter, case, at_hub) if delivered else set()
    return Whereabouts(
        views=len(case.current_images),
        originals_at_hub=len(at_hub),
        holdings=tuple(
            PacsHolding(pacs=pacs, originals=len(held & originals), others=len(held - originals))
            for pacs, held in sorted(delivered.items())
        ),
    )


def _instance_uids(exporter: Exporter, case: Case, images: set[str]) -> set[str]:
    only = case.model_copy(update={"withdrawn": {*case.images, *case.pages} - images})
    return {str(each.dataset.SOPInstanceUID) for each in exporter.objects(only) if each.is_original}
