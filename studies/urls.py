from django.urls import path

from oracle.models import Evaluation
from oracle.routes import for_admins, for_members, for_researchers
from studies.models import Invitation, OutsidePair, PairSet, RatingSet, Study
from studies.views import designing, pair_sets, people, rater_api, rater_entry, rater_pages, reports, studies

rating_patterns = [
    path("<int:number>/answer/", rater_api.answer, name="rate-answer"),
    path("<int:number>/pictures/", rater_pages.pictures, name="rate-pictures"),
    path("", rater_pages.rate, name="rate"),
    path("step/", rater_api.step, name="rate-step"),
    path("begin/", rater_api.begin, name="rate-begin"),
    path("break/", rater_api.end_break, name="rate-break"),
    path("closing/", rater_api.closing, name="rate-closing"),
    path("unfit/", rater_api.unfit_device, name="rate-unfit"),
    path("withdraw/", rater_api.withdraw, name="rate-withdraw"),
    path("<int:number>/exposure/", rater_api.exposure, name="rate-exposure"),
    path("<int:number>/void/", rater_api.void, name="rate-void"),
]

urlpatterns = [
    for_researchers("pair-sets/new/", pair_sets.create, "pair-set-new"),
    for_researchers("pair-sets/from-attacks/<int:pk>/", pair_sets.from_attacks, "pair-set-from-attacks", Evaluation),
    for_members("pair-sets/<int:pk>/", pair_sets.detail, "pair-set", PairSet),
    for_researchers("pair-sets/<int:pk>/delete/", pair_sets.delete, "pair-set-delete", PairSet),
    for_members("pair-sets/pairs/<int:pk>/<slug:name>.jpg", pair_sets.preview, "pair-set-picture", OutsidePair),
    for_members("studies/", studies.index, "studies"),
    for_researchers("studies/new/", designing.edit, "study-new"),
    for_researchers("studies/upload/", designing.upload, "study-upload"),
    for_members("studies/<int:pk>/", studies.detail, "study", Study),
    for_researchers("studies/<int:pk>/edit/", designing.edit, "study-edit", Study),
    for_researchers("studies/<int:pk>/upload/", designing.upload, "study-replace", Study),
    for_researchers("studies/<int:pk>/wording/", designing.wording, "study-wording", Study),
    for_researchers("studies/<int:pk>/amend/", designing.amend, "study-amend", Study),
    for_members("studies/<int:pk>/design/", designing.design, "study-design", Study),
    for_members("studies/<int:pk>/design.yaml", designing.as_file, "study-file", Study),
    for_members("studies/<int:pk>/plan/", designing.plan, "study-plan", Study),
    for_researchers("studies/<int:pk>/copy/", designing.copy, "study-copy", Study),
    for_researchers("studies/<int:pk>/open/", studies.open_up, "study-open", Study),
    for_researchers("studies/<int:pk>/pause/", studies.move, "study-pause", Study, state=Study.State.PAUSED),
    for_researchers("studies/<int:pk>/close/", studies.close, "study-close", Study),
    for_researchers("studies/<int:pk>/simulate/", studies.simulate, "study-simulate", Study),
    for_researchers("studies/<int:pk>/delete/", studies.delete, "study-delete", Study),
    for_members("studies/<int:pk>/curve/", studies.curve, "study-curve", Study),
    for_members("studies/<int:pk>/log/", studies.log, "study-log", Study),
    for_members("studies/<int:pk>/raters/", people.raters, "study-raters", Study),
    for_members("studies/<int:pk>/raters/<int:number>/", people.rater, "study-rater", Study),
    for_researchers("studies/<int:pk>/recruiting/", people.recruiting, "study-recruiting", Study),
    for_researchers("studies/<int:pk>/invitations.csv", people.invitation_links, "study-invitations", Study),
    for_researchers("studies/invitations/<int:pk>/revoke/", people.revoke, "invitation-revoke", Invitation),
    for_admins("studies/<int:pk>/pay/<slug:name>/", people.pay_list, "study-pay", Study),
    for_researchers("studies/<int:pk>/preview/", rater_entry.preview, "study-preview", Study),
    for_members("studies/<int:pk>/report/", reports.study_report, "report", Study),
    for_researchers(
        "studies/<int:pk>/report/calibration/", reports.keep_calibration, "report-calibration", Study, kind=Study
    ),
    for_admins("studies/<int:pk>/report/<slug:name>.<slug:ending>", reports.file, "report-file", Study, kind=Study),
    for_researchers("ratings/new/", reports.upload_ratings, "rating-set-new"),
    for_members("ratings/<int:pk>/", reports.rating_set_report, "rating-set", RatingSet),
    for_researchers("ratings/<int:pk>/delete/", reports.delete_ratings, "rating-set-delete", RatingSet),
    for_researchers(
        "ratings/<int:pk>/calibration/", reports.keep_calibration, "rating-set-calibration", RatingSet, kind=RatingSet
    ),
    for_admins(
        "ratings/<int:pk>/<slug:name>.<slug:ending>", reports.file, "rating-set-file", RatingSet, kind=RatingSet
    ),
    path("join/<slug:link>/", rater_entry.entry, name="study-entry"),
    path("join/invited/<slug:token>/", rater_entry.invitation, name="invitation"),
]
