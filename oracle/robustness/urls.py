from oracle.models import Evaluation
from oracle.platform.routes import FILE, for_members, for_researchers
from oracle.robustness import views

urlpatterns = [
    for_members("robustness/", views.index, "evaluations"),
    for_researchers("robustness/new/", views.create, "evaluation-new"),
    for_researchers("robustness/attacks/", views.upload_attacks, "attacks-new"),
    for_members("robustness/<int:pk>/", views.detail, "evaluation", Evaluation),
    for_researchers("robustness/<int:pk>/delete/", views.delete, "evaluation-delete", Evaluation),
    for_members(f"robustness/<int:pk>/{FILE}", views.file, "evaluation-file", Evaluation),
]
