from functools import partial

from oracle.models import Evaluation
from oracle.platform.reading_views import correct_reading
from oracle.platform.routes import for_members, for_researchers
from studies.models import OutsidePair, PairSet, Study
from studies.setup.forms.pair_sets import PairReadingForm
from studies.setup.views import design, lists, pair_sets, studies

urlpatterns = [
    for_researchers("pair-sets/new/", pair_sets.create, "pair-set-new"),
    for_researchers("pair-sets/from-attacks/<int:pk>/", pair_sets.from_attacks, "pair-set-from-attacks", Evaluation),
    for_members("pair-sets/<int:pk>/", pair_sets.detail, "pair-set", PairSet),
    for_researchers("pair-sets/<int:pk>/delete/", pair_sets.delete, "pair-set-delete", PairSet),
    for_researchers(
        "pair-sets/<int:pk>/reading/", correct_reading, "pair-set-reading", PairSet, kind=PairSet, form=PairReadingForm
    ),
    for_members("pair-sets/pairs/<int:pk>/<slug:name>.jpg", pair_sets.preview, "pair-set-picture", OutsidePair),
    for_members("studies/", studies.index, "studies"),
    for_researchers("studies/new/", design.edit, "study-new"),
    for_researchers("studies/upload/", design.upload, "study-upload"),
    for_members("studies/<int:pk>/", studies.detail, "study", Study),
    for_researchers("studies/<int:pk>/edit/", design.edit, "study-edit", Study),
    for_researchers("studies/<int:pk>/upload/", design.upload, "study-replace", Study),
    for_researchers("studies/<int:pk>/wording/", design.wording, "study-wording", Study),
    for_members("studies/<int:pk>/wording.yaml", design.download_wording, "study-wording-file", Study),
    for_researchers("studies/<int:pk>/wording/upload/", design.upload_wording, "study-wording-upload", Study),
    *(
        for_researchers(f"studies/<int:pk>/{name}/", partial(lists.edit_list, name=name), f"study-{name}", Study)
        for name in lists.LEADS
    ),
    for_researchers("studies/<int:pk>/gold/", lists.gold, "study-gold", Study),
    for_researchers("studies/<int:pk>/amend/", design.amend, "study-amend", Study),
    for_members("studies/<int:pk>/design/", design.design, "study-design", Study),
    for_members("studies/<int:pk>/design.yaml", design.as_file, "study-file", Study),
    for_members("studies/<int:pk>/plan/", design.plan, "study-plan", Study),
    for_researchers("studies/<int:pk>/copy/", design.copy, "study-copy", Study),
    for_researchers("studies/<int:pk>/open/", studies.open_up, "study-open", Study),
    for_researchers("studies/<int:pk>/pause/", studies.move, "study-pause", Study, state=Study.State.PAUSED),
    for_researchers("studies/<int:pk>/close/", studies.close, "study-close", Study),
    for_researchers("studies/<int:pk>/simulate/", studies.simulate, "study-simulate", Study),
    for_researchers("studies/<int:pk>/delete/", studies.delete, "study-delete", Study),
    for_members("studies/<int:pk>/log/", studies.log, "study-log", Study),
]
