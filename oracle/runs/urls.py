from oracle.models import Pair, Run, SavedCalibration
from oracle.platform.routes import FILE, for_members, for_researchers
from oracle.runs.views import calibrations, pairs, reports, runs

urlpatterns = [
    for_members("runs/", runs.index, "runs"),
    for_researchers("runs/new/", runs.create, "run-new"),
    for_researchers("runs/import/", runs.upload, "run-import"),
    for_members("runs/compare/", reports.compare, "run-compare"),
    for_members(f"runs/compare/{FILE}", reports.comparison_file, "run-compare-file"),
    for_members("runs/<int:pk>/", runs.detail, "run", Run),
    for_members("runs/<int:pk>/pairs.csv", runs.table, "run-table", Run),
    for_members("runs/<int:pk>/report/", reports.diagnosis, "run-report", Run),
    for_members(f"runs/<int:pk>/report/{FILE}", reports.diagnosis_file, "run-report-file", Run),
    for_researchers("runs/<int:pk>/repair/", reports.repair, "run-repair", Run),
    for_researchers("runs/<int:pk>/threshold/", calibrations.apply, "run-threshold", Run),
    for_researchers("runs/<int:pk>/confirm/", runs.confirm, "run-confirm", Run),
    for_researchers("runs/<int:pk>/delete/", runs.delete, "run-delete", Run),
    for_members("calibrations/", calibrations.index, "calibrations"),
    for_members("calibrations/<int:pk>.json", calibrations.as_file, "calibration-file", SavedCalibration),
    for_researchers("calibrations/<int:pk>/delete/", calibrations.delete, "calibration-delete", SavedCalibration),
    for_members("pairs/<int:pk>/", pairs.detail, "pair", Pair),
    for_members("pairs/<int:pk>/<slug:name>.jpg", pairs.view, "pair-picture", Pair),
]
