from oracle.models import Bench, Experiment
from oracle.platform.routes import FILE, for_members, for_researchers
from oracle.workbench import views

urlpatterns = [
    for_members("workbench/", views.index, "benches"),
    for_researchers("workbench/new/", views.create, "bench-new"),
    for_members("workbench/<int:pk>/", views.detail, "bench", Bench),
    for_researchers("workbench/<int:pk>/delete/", views.delete, "bench-delete", Bench),
    for_researchers("workbench/<int:pk>/experiment/", views.new_experiment, "experiment-new", Bench),
    for_members("workbench/experiments/<int:pk>/", views.experiment, "experiment", Experiment),
    for_researchers("workbench/experiments/<int:pk>/delete/", views.delete_experiment, "experiment-delete", Experiment),
    for_members(f"workbench/experiments/<int:pk>/{FILE}", views.file, "experiment-file", Experiment),
]
