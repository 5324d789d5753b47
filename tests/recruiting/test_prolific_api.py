import json

from tests.support.api import call, get
from tests.support.prolific_studies import take_part
from tests.support.rows import a_draft, work


def test_a_researcher_drafts_and_watches_and_an_admin_publishes_and_pays_through_the_api(prolific, admin, researcher):
    study = a_draft(via="prolific")
    path = f"studies/{study.pk}/prolific"
    assert get(researcher, f"{path}/")["status"] is None
    cost = call(researcher, "post", f"{path}/draft/")["cost"]
    call(researcher, "post", f"{path}/publish/", {"amount": cost}, status=403)
    assert "reserves 4.48 USD" in call(admin, "post", f"{path}/publish/", {}, status=400)["detail"]
    assert call(admin, "post", f"{path}/publish/", {"amount": cost, "budget": 10})["status"] == "ACTIVE"
    assert call(admin, "post", f"{path}/budget/", {"budget": None})["budget"] is None

    study.refresh_from_db()
    take_part(prolific, study, "ann", bonus="0.10")
    prolific.start("ghost")
    prolific.finish("ghost", "ghost")
    job = call(researcher, "post", f"{path}/sync/")
    work()
    assert get(researcher, f"jobs/{job['id']}/")["state"] == "done"
    assert "ghost" not in json.dumps(get(researcher, f"{path}/")) + researcher.get(f"/{path}/").text
    shown = get(admin, f"{path}/")
    [ghost] = shown["mismatches"]
    assert (ghost["participant"], shown["payable"]) == ("ghost", 0.9)
    call(admin, "post", f"{path}/submissions/{ghost['submission']}/", {"action": "return"})
    queued = [call(admin, "post", f"{path}/pay/", {"amount": 0.9})["batches"] for _ in range(2)]
    work()
    assert ([len(each) for each in queued], prolific.paid) == ([2, 0], {"ann": 10})
    assert {each["state"] for each in get(researcher, f"studies/{study.pk}/batches/")["results"]} == {"confirmed"}
