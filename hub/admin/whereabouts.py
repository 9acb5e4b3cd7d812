"""What has really gone where, for a reader who is about to close a case."""

from collections import defaultdict

from hub.admin.export import Exporter
from hub.tables import deliveries
from shared.cases.case import Case
from shared.runtime.database import Database
from shared.wire.follow_up import PacsHolding, Whereabouts


def whereabouts(database: Database, exporter: Exporter, case: Case) -> Whereabouts:
    """Say where the originals of a case's current views are. A copy from before a correction does not count."""
    at_hub = {image.id for image in case.current_images if case.original_of(image.id)}
    delivered, committed = defaultdict(set), defaultdict(set)
    with database.read() as connection:
        for row in connection.execute(deliveries.select().filter_by(case_id=case.id)):
            if not row.commitment:  # else the PACS has since disowned it
                delivered[row.pacs].add(row.instance_uid)
            if row.commitment == 0:
                committed[row.pacs].add(row.instance_uid)
    originals = _instance_uids(exporter, case, at_hub) if delivered else set()
    return Whereabouts(
        views=len(case.current_images),
        originals_at_hub=len(at_hub),
        holdings=tuple(
            PacsHolding(
                pacs=pacs,
                originals=len(held & originals),
                others=len(held - originals),
                archived=len(committed[pacs] & originals),
            )
            for pacs, held in sorted(delivered.items())
        ),
    )


def _instance_uids(exporter: Exporter, case: Case, images: set[str]) -> set[str]:
    only = case.model_copy(update={"withdrawn": {*case.images, *case.pages} - images})
    return {str(each.dataset.SOPInstanceUID) for each in exporter.objects(only) if each.is_original}
