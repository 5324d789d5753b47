from oracle.platform.routes import for_admins, for_members, for_researchers
from studies.models import Item, RatingSet, Study
from studies.results import views

urlpatterns = [
    for_members("studies/<int:pk>/curve/", views.curve, "study-curve", Study),
    for_members("studies/<int:pk>/report/", views.study_report, "report", Study),
    for_researchers(
        "studies/<int:pk>/report/calibration/", views.keep_calibration, "report-calibration", Study, kind=Study
    ),
    for_admins("studies/<int:pk>/report/<slug:name>.<slug:ending>", views.file, "report-file", Study, kind=Study),
    for_researchers("studies/<int:pk>/report/objects/", views.objects_for_a_run, "study-objects", Study),
    for_researchers(
        "studies/<int:pk>/preregistration.<slug:ending>", views.preregistration, "study-preregistration", Study
    ),
    for_members("studies/items/<int:pk>/<slug:name>.png", views.item_picture, "study-item-picture", Item),
    for_researchers("ratings/new/", views.upload_ratings, "rating-set-new"),
    for_members("ratings/<int:pk>/", views.rating_set_report, "rating-set", RatingSet),
    for_researchers("ratings/<int:pk>/delete/", views.delete_ratings, "rating-set-delete", RatingSet),
    for_researchers(
        "ratings/<int:pk>/calibration/", views.keep_calibration, "rating-set-calibration", RatingSet, kind=RatingSet
    ),
    for_admins("ratings/<int:pk>/<slug:name>.<slug:ending>", views.file, "rating-set-file", RatingSet, kind=RatingSet),
]
