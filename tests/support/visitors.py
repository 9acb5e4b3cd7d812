"""Callers of a rig's hub by plain HTTP."""

import re
from contextlib import contextmanager

import httpx

from hub.centre import OWNER
from shared.cases.events import Answer, Claimed, Decision
from shared.imaging.pictures import Stage
from shared.wire.api import Action, Role
from shared.wire.trust import meet
from tests.support.rig import PASSWORD


class Visitor(httpx.Client):
    def __init__(self, rig, bearer=None):
        self.rig, self.token = rig, ""
        self.tls = meet(rig.hub.workstation_code(rig.url)).context()
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        super().__init__(base_url=rig.url, verify=self.tls, headers=headers, trust_env=False, timeout=60)

    @contextmanager
    def as_admin(self, name="Maria"):
        self.rig.hub.accounts.add(name=name, role=Role.ADMIN, password=PASSWORD, actor=OWNER)
        with self:
            assert self.sign_in(name).status_code == 303
            self.token = re.search(r'name="token" value="(\w+)"', self.page("users"))[1]
            yield self

    def sign_in(self, name, password=PASSWORD):
        return self.post("/dashboard/sign-in", data={"name": name, "password": password})

    def page(self, path):
        return self.get(f"/dashboard/{path}").raise_for_status().text

    def submit(self, path, files=None, **fields):
        """Returns the page that follows the form, with status 422 if it was refused."""
        files = files and {name: (f"{name}.csv", text) for name, text in files.items()}
        return self.post(
            f"/dashboard/{path}", data={"token": self.token} | fields, files=files, follow_redirects=True
        )


def release(reader, case_id):
    """Open the case and let the patient go. Returns the decision's event."""
    reader.act(case_id, Action(fact=Claimed()))
    case = reader.case(case_id)
    basis = {image.id: Stage.COMPLETE for image in case.current_images}
    return reader.act(
        case_id, Action(fact=Decision(answer=Answer.NO_FURTHER, basis=basis, revision=case.revision))
    )
