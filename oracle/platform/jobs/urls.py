from oracle.models import Job
from oracle.platform.jobs import views
from oracle.platform.routes import for_members, for_researchers

urlpatterns = [
    for_members("jobs/<int:pk>/", views.progress, "job", Job),
    for_researchers("jobs/<int:pk>/cancel/", views.cancel, "job-cancel", Job),
    for_researchers("jobs/<int:pk>/resume/", views.resume, "job-resume", Job),
]
