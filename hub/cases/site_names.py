"""Carrying a site's new name into the rows that keep its cases."""

import json

import sqlalchemy as sa

from hub.tables import case_records, cases


def rename(connection: sa.Connection, site_id: str, old: str, new: str, pin_issuer: bool) -> bool:
    """Rename a site in its cases, and return whether it has any.

    With `pin_issuer`, they keep the old name as the issuer of their patients' ids.

    The text is replaced in place: reading years of cases into models would hold up every other writer.
    """
    its = sa.select(cases.c.id).where(cases.c.site_id == site_id)
    issuer = f",{_field('issuer', old)}" if pin_issuer else ""
    record = sa.func.replace(
        case_records.c.record, _field("site_name", old), _field("site_name", new) + issuer
    )
    connection.execute(case_records.update().where(case_records.c.id.in_(its)).values(record=record))
    summary = sa.func.replace(cases.c.summary, _field("site", old), _field("site", new))
    return bool(
        connection.execute(cases.update().where(cases.c.site_id == site_id).values(summary=summary)).rowcount
    )


def _field(name: str, value: str) -> str:
    return f'"{name}":{json.dumps(value, ensure_ascii=False)}'
